#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "recorder/model/error.h"
#include "replay/schedule/schedule_file.h"
#include "replay/schedule/schedule_syntax.h"
#include "report/analysis/names.h"
#include "report/wording/dates.h"
#include "report/wording/terminal.h"
#include "report/wording/words.h"

namespace reweave::replay {
namespace {

std::string in_quotes(std::string_view bytes) {
  std::string text = "\"";
  for (const char byte : bytes) {
    if (byte == '\n') {
      text += "\\n";
    } else if (byte == '"' || byte == '\\') {
      text += {'\\', byte};
    } else if (byte >= ' ' && byte <= '~') {
      text += byte;
    } else {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return text + '"';
}

std::string exact_duration(Nanoseconds duration) {
  const auto* unit = std::ranges::find_if(syntax::kTimeUnits, [duration](const syntax::TimeUnit& candidate) {
    return duration % candidate.length == Nanoseconds::zero();
  });
  return fmt::format("{}{}", duration / unit->length, unit->suffix);
}

/// What makes a program that is named alone do the same again.
std::string program_statement(const recorder::Launch& launch) {
  const std::string name = std::filesystem::path(launch.wrapped).filename();
  const auto is_program = [&](const std::filesystem::path& word) {
    return name.empty() || word.filename() == name;
  };
  const auto program = std::ranges::find_if(launch.command, is_program);
  if (launch.start != 0 || (program == launch.command.end() && !name.empty()))
    return fmt::format("wrapped {} {:x}{}\n", in_quotes(name), launch.start,
                       launch.wrapped_has_arguments ? " with-arguments" : "");
  if (launch.command.end() - program < 2) return {};
  std::string text = "arguments";
  for (const std::string& word : std::span(program + 1, launch.command.end())) text += " " + in_quotes(word);
  return text + "\n";
}

std::string header_of(const recorder::Recording& recording, const std::optional<Statics>& statics) {
  const recorder::Run& run = recording.run;
  std::string text = fmt::format("{} {}\n", syntax::kMagic, run.settings.version);
  if (!recording.launch.command.empty()) {
    const std::string program = std::filesystem::path(recording.launch.command.front()).filename();
    text += fmt::format("# Recorded from {}. To check: reweave verify THIS_FILE -- PROGRAM\n",
                        report::printable(program));
  }
  const auto add = [&text](bool wanted, std::string_view key, const auto& value) {
    if (wanted) text += fmt::format("{} {}\n", key, value);
  };
  const Settings& settings = run.settings;
  const Settings usual;
  add(true, "verdict", name_of(run.outcome.verdict()));
  add(!recording.cause.empty(), "cause", in_quotes(recording.cause));
  add(!recording.launch.test.empty(), "test", in_quotes(recording.launch.test));
  add(true, "hash", fmt::format("{:016x}", run.outcome.trace_hash));
  add(run.outcome.has(trait::kInstrumented), "build", "instrumented");
  add(true, "clock", name_of(settings.clock));
  add(settings.start_time != usual.start_time, "start-time", report::date_text(settings.start_time));
  add(settings.reading_cost != usual.reading_cost, "reading-cost", exact_duration(settings.reading_cost));
  add(settings.process_id != 0, "process-id", settings.process_id);
  add(settings.unhandled_signals != 0, "unhandled-signals", settings.unhandled_signals);
  add(settings.races != usual.races, "races", name_of(settings.races));
  add(settings.cpus != usual.cpus, "cpus", settings.cpus);
  add(settings.patience != usual.patience, "patience", settings.patience);
  add(settings.sleep_limit != usual.sleep_limit, "sleep-limit", settings.sleep_limit);
  add(settings.hang_timeout != usual.hang_timeout, "hang-timeout", exact_duration(settings.hang_timeout));
  add(settings.compute_limit != usual.compute_limit, "compute-limit", exact_duration(settings.compute_limit));
  add(settings.max_steps != usual.max_steps, "max-steps", settings.max_steps);
  add(settings.data_seed != usual.data_seed, "data-seed", settings.data_seed);
  add(!settings.without.empty(), "without",
      fmt::to_string(fmt::join(report::names_of(settings.without), " ")));
  if (settings.max_late) add(true, "max-late", exact_duration(*settings.max_late));
  const auto& [setup_seed, layout_seed, clock_offset, setup_cpus] = settings.setup;
  add(setup_seed != 0, "setup-seed", setup_seed);
  add(layout_seed != 0, "layout-seed", layout_seed);
  add(clock_offset != Nanoseconds{}, "clock-offset", exact_duration(clock_offset));
  add(setup_cpus != 0, "setup-cpus", setup_cpus);
  add(settings.run_seed != 0, "run-seed", settings.run_seed);
  add(settings.unmerged_steps != usual.unmerged_steps, "literal-steps", settings.unmerged_steps);
  add(settings.locked_limit != usual.locked_limit, "locked-limit", settings.locked_limit);
  add(!recording.input.bytes.empty(), "stdin", in_quotes(recording.input.bytes));
  add(!recording.input.ended, "stdin-stays", "open");
  add(recording.input.is_pipe, "stdin-is", "pipe");
  add(recording.input.unread != 0, "stdin-unread", recording.input.unread);
  if (settings.has_peers) text += "has-peers\n";
  if (settings.version >= 2) text += program_statement(recording.launch);
  for (const recorder::Note& note : run.trace.notes) {
    if (note.kind == NoteKind::test_input) add(true, "input", in_quotes(note.text));
  }
  add(!run.learned.empty(), "learned", fmt::format("{:x}", fmt::join(run.learned, " ")));
  if (statics) {
    text += "statics";
    for (const std::string& name : *statics) text += " " + in_quotes(name);
    text += "\n";
  }
  return text;
}

/// Where in the source each `run ... until` stops its task.
class StopPlaces {
 public:
  StopPlaces(const report::Names& names, std::span<const Directive> directives) {
    for (const Directive& directive : directives) places_[key_of(directive)];
    std::map<std::pair<TaskId, Op>, std::uint64_t> counts;
    report::MomentReader reader(names.trace());
    bool in_start_up = !directives.empty() && directives.front().kind == Directive::Kind::start_up;
    for (report::Moment moment; reader.next(moment);) {
      in_start_up = in_start_up && !moment.is(EventKind::spawn);
      if (in_start_up) continue;
      if (!moment.is(EventKind::step) && !moment.event.is_left_undone()) continue;
      const TaskId task = moment.event.task;
      const auto place =
          places_.find({names.tasks()[raw(task)].stable_name, moment.op, ++counts[{task, moment.op}]});
      if (place != places_.end()) place->second = names.backtrace(moment).place().where;
    }
  }

  [[nodiscard]] const std::string& place_of(const Directive& directive) const {
    return places_.at(key_of(directive));
  }

 private:
  using Key = std::tuple<TaskName, Op, std::uint64_t>;
  static Key key_of(const Directive& directive) { return {directive.task, directive.op, directive.count}; }

  std::map<Key, std::string> places_;
};

std::string directive_text(const Directive& directive, const std::string& task) {
  switch (directive.kind) {
    case Directive::Kind::run:
      return directive.count == 0
                 ? "run " + task
                 : fmt::format("run {} until {} {}", task, name_of(directive.op), directive.count);
    case Directive::Kind::wake:
      return "wake " + task;
    case Directive::Kind::late:
      return "late " + exact_duration(Nanoseconds(directive.count));
    case Directive::Kind::choose: {
      const std::string_view kind = traits_of(directive.choice).keyword;
      return fmt::format("choose {}{}{} at {} take {}", task, kind.empty() ? "" : " ", kind, directive.count,
                         directive.value);
    }
    case Directive::Kind::hold:
      return "hold " + task;
    case Directive::Kind::start_up:
      return "start-up";
    case Directive::Kind::ignore:  // Made anew for each build, from `statics`.
      break;
  }
  return {};
}

}  // namespace

std::string schedule_text(const recorder::Recording& recording, const Portable& schedule) {
  if (recording.run.outcome.has(trait::kWrapper))
    throw recorder::Error("the wrapper itself ran natively, so it has no schedule");
  const Schedule& directives = schedule.directives;
  const report::Names names(recording.run.trace);
  const StopPlaces stops(names, directives);
  std::map<TaskName, TaskId> tasks;
  for (std::uint32_t index = 0; index < names.tasks().size(); ++index) {
    tasks[names.tasks()[index].stable_name] = TaskId{index};
  }

  std::string text = header_of(recording, schedule.statics) + "\n";
  if (directives.empty()) text += "# The default schedule, with no switch of its own.\n";
  for (const Directive& directive : directives) {
    if (directive.kind == Directive::Kind::late || directive.kind == Directive::Kind::start_up) {
      text += directive_text(directive, "") + "\n";
      continue;
    }
    const TaskId task = tasks.at(directive.task);
    std::string comment = names.name(task);
    if (const std::string& place = stops.place_of(directive);
        directive.kind == Directive::Kind::run && !place.empty()) {
      comment += " stops at " + place;
    }
    text +=
        fmt::format("{:<36} # {}\n", directive_text(directive, names.path(task)), report::printable(comment));
  }
  return text;
}

}  // namespace reweave::replay
