#include "cli/archive_actions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "cli/units.h"
#include "recorder/archive/file.h"
#include "recorder/archive/merge.h"
#include "recorder/archive/recording_file.h"
#include "recorder/model/error.h"
#include "replay/schedule/source.h"
#include "report/views/text.h"
#include "report/wording/terminal.h"
#include "report/wording/words.h"

namespace reweave::cli {
namespace {

using Json = nlohmann::ordered_json;
using recorder::Archive;
using recorder::Error;
using recorder::FailureGroup;
using recorder::Summary;

constexpr int kBrokenEnvironment = 2;

std::string dump(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Prints whichever form was asked for.
void answer(const Invocation& invocation, const Json& value, const std::string& text) {
  fmt::print("{}\n", invocation.json ? dump(value) : text);
}

/// Text from a recording, kept to one line of a table.
std::string cell(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return report::printable(text);
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

int complain(const std::vector<std::string>& problems) {
  for (const std::string& problem : problems) fmt::print(stderr, "reweave: {}\n", cell(problem));
  return problems.empty() ? 0 : kBrokenEnvironment;
}

/// For commands on which a mistyped folder would otherwise succeed, or create an archive.
std::filesystem::path existing(const std::filesystem::path& folder) {
  if (!Archive::exists(folder)) throw Error(fmt::format("there is no archive in {}", folder.string()));
  return folder;
}

recorder::Filter filter_of(const Selection& selection) {
  recorder::Filter filter{.failures_only = selection.failures, .test_contains = selection.test};
  if (selection.verdict) {
    // Reports give it in capitals.
    const auto* const name =
        std::ranges::find(kVerdictNames, report::capitals(*selection.verdict), report::capitals);
    if (name == kVerdictNames.end()) {
      throw Error(fmt::format("--verdict: '{}' is not one of {}", *selection.verdict,
                              fmt::join(kVerdictNames, ", ")));
    }
    filter.verdict = static_cast<Verdict>(name - kVerdictNames.begin());
  }
  if (selection.since) filter.since = parse_moment("--since", *selection.since);
  if (selection.before) filter.before = parse_moment("--before", *selection.before);
  return filter;
}

Json json_of(const Summary& summary) {
  Json value = Json::object();
  value["id"] = summary.id;
  value["verdict"] = name_of(summary.outcome.verdict());
  value["created"] = format_moment(summary.created);
  value["test"] = summary.test;
  value["cause"] = summary.cause;
  value["trace_hash"] = fmt::format("{:016x}", summary.outcome.trace_hash);
  value["steps"] = summary.outcome.steps;
  value["preemptions"] = summary.outcome.preemptions;
  value["tasks"] = summary.outcome.tasks;
  value["seed"] = summary.origin.seed;
  value["run"] = summary.origin.run_number;
  value["confirmed"] = summary.origin.confirmed;
  value["imported"] = summary.origin.imported;
  if (!summary.origin.shrunk_from.empty()) value["shrunk_from"] = summary.origin.shrunk_from;
  return value;
}

Json json_of(const std::vector<FailureGroup>& groups) {
  Json values = Json::array();
  for (const FailureGroup& group : groups) {
    Json& value = values.emplace_back(json_of(group.simplest));
    value["count"] = group.ids.size();
    value["ids"] = group.ids;
  }
  return values;
}

std::string subject_of(const Summary& summary) {
  return cell(summary.cause.empty() ? summary.test : fmt::format("{}  ({})", summary.test, summary.cause));
}

void print_groups(const std::vector<FailureGroup>& groups) {
  constexpr std::string_view kRow = "{:16}  {:14}  {:>6}  {}\n";
  if (!groups.empty()) fmt::print(kRow, "SIMPLEST", "VERDICT", "COUNT", "TEST (CAUSE)");
  for (const auto& [simplest, ids] : groups) {
    fmt::print(kRow, simplest.id, name_of(simplest.outcome.verdict()), ids.size(), subject_of(simplest));
  }
}

void print_table(const std::vector<Summary>& summaries) {
  constexpr std::string_view kRow = "{:16}  {:20}  {:14}  {:>9}  {}\n";
  if (!summaries.empty()) fmt::print(kRow, "ID", "CREATED", "VERDICT", "STEPS", "TEST (CAUSE)");
  for (const Summary& summary : summaries) {
    fmt::print(kRow, summary.id, format_moment(summary.created), name_of(summary.outcome.verdict()),
               summary.outcome.steps, subject_of(summary));
  }
}

/// One element at a time: as one value, a large archive's list would take a kilobyte for each recording.
void print_array(const std::vector<Summary>& summaries) {
  const char* separator = "";
  fmt::print("[");
  for (const Summary& summary : summaries) {
    fmt::print("{}{}", std::exchange(separator, ",\n "), dump(json_of(summary)));
  }
  fmt::print("]\n");
}

Json json_of(const recorder::Merger& merger) {
  return {{"added", merger.added()},
          {"already_present", merger.ids().size() - merger.added()},
          {"problems", merger.problems()}};
}

std::string tally_of(const recorder::Merger& merger) {
  return fmt::format("added {}, and {} already present", count_of(merger.added(), "recording"),
                     merger.ids().size() - merger.added());
}

void import_file(recorder::Merger& merger, const std::filesystem::path& file) {
  std::error_code error;
  if (file == recorder::kStandardStream || !is_regular_file(file, error) ||
      recorder::is_recording_file(file)) {
    merger.add_source(file);
    return;
  }
  recorder::Recording schedule;
  try {
    schedule = replay::read_schedule_file(file);
  } catch (const Error& problem) {
    merger.add_problem(problem.what());
    return;
  }
  merger.add(std::move(schedule));
}

}  // namespace

int list_recordings(const Invocation& invocation, const Listing& listing) {
  const recorder::Filter filter = filter_of(listing.selection);
  const std::vector<Summary> summaries = Archive(invocation.archive, Archive::Mode::read).list(filter);
  if (listing.group && invocation.json) {
    fmt::print("{}\n", dump(json_of(group_failures(summaries))));
  } else if (listing.group) {
    print_groups(group_failures(summaries));
  } else if (invocation.json) {
    print_array(summaries);
  } else {
    print_table(summaries);
  }
  if (summaries.empty() && !invocation.json) {
    fmt::print(stderr, "no recordings to list in {}\n", cell(invocation.archive));
  }
  return 0;
}

int check_archive(const Invocation& invocation) {
  const auto [intact, problems] = Archive(existing(invocation.archive), Archive::Mode::read).check();
  const int status = complain(problems);
  answer(invocation, {{"ok", problems.empty()}, {"intact", intact}, {"problems", problems}},
         problems.empty()
             ? fmt::format("{}, all intact", count_of(intact, "recording"))
             : fmt::format("{} intact, and {}: `reweave merge` copies what is intact to a new archive",
                           count_of(intact, "recording"), count_of(problems.size(), "problem")));
  return status;
}

int prune_archive(const Invocation& invocation, const Pruning& pruning) {
  recorder::Retention retention;
  if (pruning.older_than) retention.since = parse_moment("--older-than", *pruning.older_than);
  if (pruning.max_size) retention.max_bytes = parse_size("--max-size", *pruning.max_size);
  Archive archive(existing(invocation.archive), Archive::Mode::write);
  const auto [removed, kept, before, after, compacted] =
      pruning.dry_run ? archive.plan_prune(retention) : archive.prune(retention);
  const std::string sizes = fmt::format("from {} to {}", format_size(before), format_size(after));
  std::string text;
  if (pruning.dry_run) {
    for (const std::string& id : removed) text += fmt::format("would remove {}\n", id);
    text += fmt::format("would remove {} and keep {}; the archive would go {}",
                        count_of(removed.size(), "recording"), kept, sizes);
  } else {
    text = fmt::format(
        "removed {} and kept {}; {}", count_of(removed.size(), "recording"), kept,
        compacted ? "the archive went " + sizes
                  : "another process has the archive open, so run `reweave prune` later to shrink it");
  }
  answer(invocation,
         {{"removed", removed.size()},
          {"kept", kept},
          {"bytes_before", before},
          {"bytes_after", after},
          {"compacted", compacted && !pruning.dry_run},
          {"dry_run", pruning.dry_run},
          {"ids", removed}},
         text);
  return 0;
}

int remove_recordings(const Invocation& invocation, const std::vector<std::string>& ids) {
  const std::vector<std::string> removed =
      Archive(existing(invocation.archive), Archive::Mode::write).remove(ids);
  answer(invocation, {{"removed", removed}}, fmt::format("removed {}", fmt::join(removed, ", ")));
  return 0;
}

int pack_recordings(const Invocation& invocation, const Packing& packing) {
  if (invocation.json && packing.output == recorder::kStandardStream) {
    throw Error("--json and `-o -` cannot both have standard output");
  }
  const recorder::Filter filter = filter_of(packing.selection);
  const Archive archive(existing(invocation.archive), Archive::Mode::read);
  const std::vector<Summary> summaries = archive.list(filter);
  const std::array<std::string, 1> inputs{invocation.archive / recorder::kDataFile};
  recorder::check_overwrite(packing.output, inputs);
  // The old file is replaced only after the last recording, so each can still refuse that.
  std::optional<recorder::Launch> checked;
  const auto recording_at = [&](std::uint32_t index) {
    recorder::Recording recording = archive.load(summaries[index].id);
    if (checked != recording.launch) recorder::check_overwrite_of_named_files(packing.output, recording);
    checked = recording.launch;
    return recording;
  };
  recorder::write_recordings(packing.output, static_cast<std::uint32_t>(summaries.size()), recording_at);
  // Standard output may be where the recordings went.
  if (invocation.json) {
    fmt::print("{}\n", dump({{"file", packing.output}, {"recordings", summaries.size()}}));
  } else {
    fmt::print(stderr, "wrote {} to {}\n", count_of(summaries.size(), "recording"), cell(packing.output));
  }
  return 0;
}

int import_files(const Invocation& invocation, const std::vector<std::string>& files) {
  recorder::Merger merger(invocation.archive);
  for (const std::string& file : files) import_file(merger, file);
  merger.flush();
  const int status = complain(merger.problems());
  if (merger.ids().empty() && status != 0) return status;

  Json value = json_of(merger);
  std::string text = tally_of(merger);
  value["ids"] = merger.ids();
  if (merger.ids().size() == 1) {
    value["id"] = merger.ids().front();
    text += fmt::format("\nshow: reweave show {}", merger.ids().front());
    if (const std::string archive = invocation.archive_to_name(); !archive.empty()) {
      text += " --archive " + cell(report::shell_word(archive));
    }
  }
  answer(invocation, value, text);
  return status;
}

int merge_archives(const Invocation& invocation, const std::vector<std::string>& sources) {
  recorder::Merger merger(invocation.archive);
  for (const std::string& source : sources) merger.add_source(source);
  merger.flush();
  const int status = complain(merger.problems());
  if (merger.ids().empty() && status != 0) return status;

  const std::vector<FailureGroup> groups =
      group_failures(Archive(invocation.archive, Archive::Mode::read).list({.failures_only = true}));
  Json value = json_of(merger);
  value["failures"] = json_of(groups);
  answer(
      invocation, value,
      fmt::format("{}; the archive has {}", tally_of(merger), count_of(groups.size(), "distinct failure")));
  if (!invocation.json) print_groups(groups);
  return status;
}

}  // namespace reweave::cli
