#include "report/campaign/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/campaign/claim.h"
#include "report/campaign/variety.h"
#include "report/views/text.h"
#include "report/wording/dates.h"
#include "report/wording/sentences.h"
#include "report/wording/terminal.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

/// A search that found something new in the last quarter of its runs has probably more to find.
bool was_still_finding(const CampaignResult& result) {
  return result.coverage.last_novelty > result.runs * 3 / 4;
}

bool has(const CampaignResult& result, std::uint32_t bit) { return (result.tally.traits & bit) != 0; }

double seconds(Nanoseconds duration) { return std::chrono::duration<double>(duration).count(); }

/// What decides a campaign.
std::string seed_text(std::uint64_t seed, std::chrono::seconds start_time) {
  return start_time == kStartOfTime ? fmt::format("seed {}", seed)
                                    : fmt::format("seed {}, start time {}", seed, date_text(start_time));
}

std::string replay_line(const recorder::Recording& recording, std::string_view archive) {
  return fmt::format("replay: reweave replay {}{}\n", recording.id,
                     archive.empty() ? "" : " --archive " + printable(shell_word(archive)));
}

std::string finding_text(const CampaignResult& result, const Finding& finding, const Style& style) {
  const recorder::Recording& recording = finding.recording;
  const Outcome& outcome = recording.run.outcome;
  std::string text = paint(style, Colour::alarm, capitals(name_of(outcome.verdict())));
  text += fmt::format(" in {} on run {} ({}), ", subject_of(recording.launch), finding.first_run,
                      seed_text(result.seed, recording.run.settings.start_time));
  if (outcome.preemptions < finding.original.preemptions) {
    text += fmt::format("shrunk from {} to {}\n", counted(finding.original.preemptions, "preemption"),
                        outcome.preemptions);
  } else {
    text += fmt::format("with {}\n", counted(outcome.preemptions, "preemption"));
  }
  if (result.runs > finding.first_run) {
    text += fmt::format("seen in {} of {} ({:.3g}%)\n", finding.count, counted(result.runs, "run"),
                        100.0 * static_cast<double>(finding.count) / static_cast<double>(result.runs));
  }
  text += explain(recording, style);
  if (result.runs_with_less_lateness != 0 && outcome.late_timers != 0) {
    text += fmt::format("No other failure turned up in {} with less lateness or none.\n",
                        counted(result.runs_with_less_lateness, "further run"));
  }
  if (finding.shrinking_cut_short) text += "Shrinking was cut short. --shrink-time gives it longer.\n";
  return text + kept_folder_line(recording.run);
}

std::string_view build_line(const CampaignResult& result) {
  if (has(result, trait::kInstrumented))
    return "Instrumented build: atomics and shared plain accesses were switch points.";
  if (has(result, trait::kLockedSteps)) {
    return "Plain build: atomic read-modify-writes and seq_cst stores were switch points, but other loads "
           "and "
           "stores were not. Build with `reweave cc` to explore those and to find data races.";
  }
  return "Plain build: atomics and plain accesses were not switch points. Build with `reweave cc` to explore "
         "them and to find data races.";
}

std::vector<std::string> coverage_lines(const CampaignResult& result) {
  std::vector<std::string> lines = variety_lines(result);
  if (result.tally.most_tasks < 2) {
    lines.emplace_back("The program never had two tasks, so there were no orders to explore.");
    return lines;
  }
  lines.emplace_back(build_line(result));
  if (result.coverage.last_novelty != 0) {
    lines.push_back(
        fmt::format(was_still_finding(result)
                        ? fmt::runtime("New orders of operations were still turning up at run {}: more "
                                       "runs may find more.")
                        : fmt::runtime("No new order of operations turned up after run {}."),
                    result.coverage.last_novelty));
  }
  return lines;
}

std::string pass_text(const CampaignResult& result, const Style& style) {
  const char* reason =
      result.out_of_time ? "the time ran out before a run could be judged" : "not all was explored";
  std::string text =
      result.verdict == Verdict::pass
          ? paint(style, Colour::good, "PASS") + ": "
          : fmt::format("{}: {}, with no failure in ", paint(style, Colour::alarm, "INCONCLUSIVE"),
                        result.interrupted ? "interrupted" : reason);
  text += fmt::format("{} ({}) in {:.2f} s, {}{}, up to {}\n", counted(result.runs, "run"),
                      seed_text(result.seed, result.start_time), seconds(result.elapsed),
                      result.distinct_is_exact ? "" : "about ", counted(result.distinct, "distinct schedule"),
                      counted(result.tally.most_tasks, "task"));
  if (!result.first_pass) return text;
  if (!result.coverage.exhaustion) {
    for (const std::string& line : coverage_lines(result)) text += line + "\n";
  }
  for (const recorder::Note& note : result.first_pass->run.trace.notes) {
    if (note.kind == NoteKind::remark) text += printable(sentence_of(note.message())) + "\n";
  }
  return text;
}

std::vector<std::string> remarks_of(const CampaignResult& result) {
  std::vector<std::string> remarks(result.remarks.size());
  std::ranges::transform(result.remarks, remarks.begin(), sentence_of);
  if (has(result, trait::kRandomAddresses)) remarks.push_back(sentence_of({Topic::random_addresses}));
  for (const std::string& file : result.stale_files)
    remarks.push_back(fmt::format(
        "The failing run did not get as far as writing {}. What is there is from another run.", file));
  return remarks;
}

std::string races_text(const CampaignResult& result, const Style& style) {
  std::string text;
  for (const auto& [recording, causes] : result.races) {
    text += fmt::format("{} that --races report let pass\n{}\n",
                        paint(style, Colour::alarm, counted(causes.size(), "data race")),
                        explain(recording, style));
  }
  return text;
}

Json races_json(const CampaignResult& result) {
  Json races = Json::array();
  for (const auto& [recording, causes] : result.races) {
    const Json explained = to_json(recording, Names(recording.run.trace));
    auto cause = causes.begin();
    for (const Json& finding : explained["findings"]) {
      if (finding["related"] == false) races.push_back({{"cause", *cause++}, {"findings", Json::array()}});
      races.back()["findings"].push_back(finding);
    }
  }
  return races;
}

Json finding_json(const CampaignResult& result, const Finding& finding) {
  const recorder::Recording& recording = finding.recording;
  return {{"id", recording.id},
          {"verdict", name_of(recording.run.outcome.verdict())},
          {"cause", recording.cause},
          {"preemptions", recording.run.outcome.preemptions},
          {"tmpdir", recording.run.live.kept_folder.empty() ? Json() : Json(recording.run.live.kept_folder)},
          {"shrinking_cut_short", finding.shrinking_cut_short},
          {"first_run", finding.first_run},
          {"count", finding.count},
          {"rate", static_cast<double>(finding.count) / static_cast<double>(std::max(result.runs, 1UL))}};
}

Json fork_reason_json(ForkCause cause) {
  if (!cause || raw(cause.reason) >= kForkReasonNames.size()) return {};
  const std::string name(kForkReasonNames[raw(cause.reason)]);
  return cause.reason == ForkReason::system_call ? fmt::format("{} {}", name, cause.call) : name;
}

}  // namespace

std::string kept_folder_line(const recorder::Run& run) {
  return run.live.kept_folder.empty()
             ? ""
             : fmt::format("Its TMPDIR was kept: {}\n", printable(run.live.kept_folder));
}

std::string summary_text(const CampaignResult& result, const Style& style, std::string_view archive) {
  std::string remarks;
  if (result.coverage.exhaustion) {
    for (const std::string& line : claim_lines(result)) remarks += line + "\n";
  }
  for (const std::string& remark : remarks_of(result)) remarks += printable(remark) + "\n";
  if (result.findings.empty()) return races_text(result, style) + pass_text(result, style) + remarks;
  std::string text = races_text(result, style) + remarks;
  for (const Finding& finding : result.findings) {
    text += (text.empty() ? "" : "\n") + finding_text(result, finding, style) +
            replay_line(finding.recording, archive);
  }
  if (result.findings.size() > 1) {
    text += fmt::format("\n{} in {}\n", counted(result.findings.size(), "distinct failure"),
                        counted(result.runs, "run"));
  }
  return text;
}

Json summary_json(const CampaignResult& result) {
  const recorder::Recording* recording = result.recording();
  Json json = {{"verdict", nullptr}, {"runs", result.runs}, {"id", nullptr}, {"trace_hash", nullptr},
               {"steps", 0},         {"preemptions", 0},    {"tasks", 0}};
  if (recording != nullptr) {
    json.update(to_json(*recording, Names(recording->run.trace)));
    json["shrunk_from"] =
        recording->origin.shrunk_from.empty() ? Json() : Json(recording->origin.shrunk_from);
    json["spurious_wakeups"] = recording->run.outcome.spurious_wakeups;
    json["late_timers"] = recording->run.outcome.late_timers;
    json["late_seconds"] = seconds(recording->run.outcome.lateness);
  }
  json["verdict"] = name_of(result.verdict);
  json["exhausted"] = result.coverage.exhausted;
  if (result.coverage.exhaustion) json.update(claim_json(result));
  json["seed"] = result.seed;
  json["start_time"] =
      date_text(result.findings.empty() ? result.start_time
                                        : result.findings.front().recording.run.settings.start_time);
  json["seconds"] = seconds(result.elapsed);
  json["distinct_schedules"] = result.distinct;
  json["restored_runs"] = result.tally.restored;
  json["fork_reason"] = fork_reason_json(result.tally.fork_cause);
  json["level"] = has(result, trait::kInstrumented) ? "instrumented" : "plain";
  json["races"] = races_json(result);
  json["clock"] = name_of(result.clock);
  json.update(variety_json(result));
  json["deterministic"] = result.deterministic;
  json["interrupted"] = result.interrupted;
  json["still_finding"] = result.coverage.last_novelty != 0 ? Json(was_still_finding(result)) : Json();
  json["caveats"] = remarks_of(result);
  json["failures"] = Json::array();
  for (const Finding& finding : result.findings) json["failures"].push_back(finding_json(result, finding));
  return json;
}

int exit_code_of(Verdict verdict) {
  if (verdict == Verdict::pass) return 0;
  return verdict == Verdict::inconclusive ? 3 : 1;
}

}  // namespace reweave::report
