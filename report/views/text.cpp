// The report as it appears in a terminal. Everything is bounded so that it fits one screen.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "report/analysis/explanation.h"
#include "report/views/text.h"
#include "report/wording/terminal.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

constexpr std::size_t kMaxFindings = 13;
constexpr std::size_t kMaxFindingFrames = 8;
constexpr std::size_t kMaxWaits = 8;
constexpr std::size_t kMaxCoroutinePlaces = 12;
constexpr std::size_t kMaxWaitFrames = 4;
constexpr std::size_t kMaxHolds = 3;
constexpr std::size_t kMaxNameLength = 32;
constexpr std::size_t kMaxActionLength = 52;
constexpr std::size_t kMaxFunctionLength = 60;
/// Beyond this, the story's columns are headed by task numbers instead of names.
constexpr std::size_t kMaxLanesWidth = 36;
/// With less room than this beside it, source goes on a line of its own.
constexpr std::size_t kMinSourceWidth = 24;
constexpr std::size_t kMaxOutputLines = 12;
constexpr std::size_t kMaxOutputLineLength = 400;

/// The frames worth a line: the innermost ones, and the user's own however deep in a library the task is.
/// Beyond the innermost frame of the user's, only the user's own frames are shown.
std::vector<const Frame*> frames_to_show(const Backtrace& backtrace, std::size_t limit) {
  std::vector<const Frame*> shown;
  const std::span<const Frame> frames = backtrace.frames;
  const auto place = frames.empty() ? 0 : static_cast<std::size_t>(&backtrace.place() - frames.data());
  for (std::size_t index = 0; index < frames.size() && shown.size() < limit; ++index) {
    const bool needs_room = place + 1 > limit && index + 1 < place && shown.size() + 2 >= limit;
    const bool repeats = !shown.empty() && shown.back()->where == frames[index].where;
    const bool is_plumbing =
        index > place && frames[place].owner == Frame::Owner::user &&
        (frames[index].owner != Frame::Owner::user || (frames[place].line != 0 && frames[index].line == 0));
    if (!needs_room && !repeats && !is_plumbing) shown.push_back(&frames[index]);
  }
  return shown;
}

bool stand_alike(const Explanation::Wait& one, const Explanation::Wait& other) {
  return one.holds.size() == 1 && other.holds.size() == 1 &&
         one.holds[0].place.where == other.holds[0].place.where &&
         std::ranges::equal(one.backtrace.frames, other.backtrace.frames, {}, &Frame::where, &Frame::where);
}

class Page {
 public:
  Page(const Explanation& explanation, const Style& style) : explanation_(&explanation), style_(style) {}

  std::string write(const recorder::Run& run) && {
    if (!explanation_->summary.empty()) paragraph("", explanation_->summary);
    findings();
    coroutines();
    waits();
    story();
    gap();
    for (const std::string& text : explanation_->insights) paragraph("", text, Colour::strong);
    for (const std::string& text : explanation_->excerpts) {
      for (const std::string& part : printable_lines(text))
        line("  " + clipped(part, std::max(style_.width, 40U) - 4));
    }
    for (const std::string& text : explanation_->inputs) paragraph("input: ", text);
    if (run.outcome.ending != Ending::completed) output(run.output);
    gap();
    for (const std::string& text : explanation_->remarks) paragraph("note: ", text);
    for (const std::string& text : explanation_->advice) paragraph("next: ", text);
    if (text_.ends_with("\n\n")) text_.pop_back();
    return std::move(text_);
  }

 private:
  void line(std::string_view text) {
    text_ += "  ";
    text_ += text.substr(0, text.find_last_not_of(' ') + 1);
    text_ += '\n';
  }

  void gap() {
    if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
  }

  void paragraph(std::string_view label, std::string_view text, Colour ink = Colour::plain) {
    std::string margin(label);
    for (const std::string& part : printable_lines(text)) {
      line(margin + paint(style_, ink, part));
      margin.assign(label.size(), ' ');
    }
  }

  [[nodiscard]] std::string name(TaskId task) const {
    return clipped(explanation_->tasks.at(task).name, kMaxNameLength);
  }

  /// Ends a line that is `used` characters long so far with source text.
  void line_with_source(const std::string& start, std::size_t used, std::string_view source,
                        std::size_t indent) {
    constexpr std::size_t kMargins = 4;
    const auto room = [this](std::size_t taken) {
      return std::max<std::size_t>(style_.width, taken) - taken;
    };
    if (source.empty()) {
      line(start);
    } else if (room(used + kMargins) >= std::min(kMinSourceWidth, source.size())) {
      line(start + "  " + clipped(source, room(used + kMargins)));
    } else {
      line(start);
      line(std::string(indent, ' ') + clipped(source, std::max(room(indent + kMargins), kMinSourceWidth)));
    }
  }

  void located(std::string_view label, const Frame& frame, std::string_view detail) {
    const std::string where = printable(frame.where);
    const std::string rest = detail.empty() ? "" : " " + std::string(detail);
    line_with_source(fmt::format("    {} {}{}", label, paint(style_, Colour::place, where),
                                 paint(style_, Colour::faint, rest)),
                     5 + length_of(label) + length_of(where) + length_of(rest), frame.source, 8);
  }

  void stack(const Backtrace& backtrace, std::size_t limit) {
    for (const Frame* frame : frames_to_show(backtrace, limit)) {
      const std::string function = clipped(frame->function, kMaxFunctionLength);
      located(frame == backtrace.frames.data() ? "at" : "by", *frame,
              function.empty() ? "" : "in " + function);
    }
    if (backtrace.job && !backtrace.job->posted_at.empty())
      located("posted at", {.where = backtrace.job->posted_at}, "");
  }

  void findings() {
    const std::vector<Explanation::Finding>& all = explanation_->findings;
    for (const Explanation::Finding& finding : std::span(all).first(std::min(all.size(), kMaxFindings))) {
      if (!finding.is_related) gap();
      const bool has_task = finding.task != TaskId::none;
      paragraph(has_task ? name(finding.task) + ": " : "", finding.text,
                finding.is_related ? Colour::plain : Colour::strong);
      stack(finding.backtrace, finding.is_related ? kMaxWaitFrames : kMaxFindingFrames);
    }
    if (all.size() > kMaxFindings) line(fmt::format("and {} more: see --json", all.size() - kMaxFindings));
  }

  void coroutines() {
    const std::vector<Explanation::Suspended>& all = explanation_->coroutines;
    gap();
    for (const auto& [count, place] : std::span(all).first(std::min(all.size(), kMaxCoroutinePlaces))) {
      line(fmt::format("coroutine {} is suspended{}",
                       paint(style_, Colour::strong, clipped(place.function, kMaxFunctionLength)),
                       count == 1 ? "" : fmt::format(" ({} of them)", count)));
      located("at", place, "");
    }
    if (all.size() > kMaxCoroutinePlaces)
      line(fmt::format("and {} more: see --json", all.size() - kMaxCoroutinePlaces));
  }

  /// Tasks that wait in the same way at the same place share an entry.
  void waits() {
    struct Group {
      const Explanation::Wait* first;
      std::size_t others;
    };
    std::vector<Group> groups;
    std::size_t hidden = 0;
    for (const Explanation::Wait& wait : explanation_->waits) {
      const auto same = std::ranges::find_if(groups, [&wait](const Group& group) {
        return wait.holds.empty() && group.first->holds.empty() && wait.text == group.first->text &&
               wait.backtrace.place().where == group.first->backtrace.place().where;
      });
      if (same != groups.end()) {
        ++same->others;
      } else if (groups.size() < kMaxWaits) {
        groups.push_back({&wait, 0});
      } else {
        ++hidden;
      }
    }
    gap();
    const Explanation::Wait* before = nullptr;
    for (const auto& [wait, others] : groups) {
      // The members of a long cycle are often alike but for their objects.
      if (const auto* alike = std::exchange(before, wait); alike != nullptr && stand_alike(*alike, *wait)) {
        line(fmt::format("{} {}, and holds {} (at the same lines)",
                         paint(style_, Colour::strong, name(wait->task)), printable(wait->text),
                         printable(wait->holds.front().object)));
        continue;
      }
      line(fmt::format("{} {}{}", paint(style_, Colour::strong, name(wait->task)), printable(wait->text),
                       others == 0 ? "" : fmt::format(" (like {})", counted(others, "other task"))));
      stack(wait->backtrace, kMaxWaitFrames);
      for (const auto& hold : std::span(wait->holds).last(std::min(wait->holds.size(), kMaxHolds))) {
        located(fmt::format("holds {} since", printable(hold.object)), hold.place, "");
      }
    }
    if (hidden != 0) line(fmt::format("and {}: see --json", counted(hidden, "more task")));
    cycle();
  }

  void cycle() {
    const std::vector<TaskId>& tasks = explanation_->cycle;
    if (tasks.empty()) return;
    std::string text;
    for (const TaskId task : std::span(tasks).first(std::min(tasks.size(), kMaxWaits)))
      text += name(task) + " -> ";
    if (tasks.size() > kMaxWaits) text += fmt::format("({} more) -> ", tasks.size() - kMaxWaits);
    line(paint(style_, Colour::alarm, "cycle: ") + text + name(tasks.front()));
  }

  void story() {
    const std::vector<Explanation::Row>& rows = explanation_->story;
    if (rows.empty()) return;
    std::map<TaskId, std::string> lanes;
    std::size_t lanes_width = 0;
    std::size_t action_width = 0;
    std::size_t place_width = 0;
    for (const Explanation::Row& row : rows) {
      if (row.task != TaskId::none && lanes.try_emplace(row.task, name(row.task)).second) {
        lanes_width += length_of(lanes[row.task]) + 1;
      }
      action_width = std::max(action_width, length_of(action_of(row)));
      place_width = std::max(place_width, length_of(printable(row.backtrace.place().where)));
    }
    const std::size_t step_width = std::max<std::size_t>(std::to_string(raw(rows.back().step)).size(), 4);
    std::string heading = fmt::format("{:>{}} ", "step", step_width);
    for (auto& [task, title] : lanes) {
      if (lanes_width > kMaxLanesWidth && task != TaskId::root) title = fmt::format("#{}", raw(task));
      heading += " " + title;
    }
    gap();
    line(paint(style_, Colour::faint, heading));
    std::string source_before;
    for (const Explanation::Row& row : rows) {
      const std::string source = source_of(row);
      const bool repeats = std::exchange(source_before, source) == source;
      std::string text = fmt::format("{:>{}} ", raw(row.step), step_width);
      for (const auto& [task, title] : lanes) text += " " + lane_mark(row, task, length_of(title));
      const std::string action = fmt::format("{:<{}}", action_of(row), action_width);
      const std::string where = fmt::format("{:<{}}", printable(row.backtrace.place().where), place_width);
      text += fmt::format("  {}  {}", paint(style_, row.is_critical ? Colour::alarm : Colour::plain, action),
                          paint(style_, Colour::place, where));
      line_with_source(text, length_of(heading) + action_width + place_width + 4, repeats ? "" : source,
                       length_of(heading) + 4);
    }
    origins(lanes);
  }

  static std::string action_of(const Explanation::Row& row) {
    const std::optional<Job>& job = row.backtrace.job;
    return clipped(row.text, kMaxActionLength) + (job ? ", in " + clipped(job->name(), kMaxNameLength) : "");
  }

  static std::string source_of(const Explanation::Row& row) {
    const Frame& place = row.backtrace.place();
    if (!place.source.empty()) return place.source;
    const std::string& function = row.backtrace.call.empty() ? place.function : row.backtrace.call;
    return function.empty() ? "" : "in " + function;
  }

  [[nodiscard]] std::string lane_mark(const Explanation::Row& row, TaskId lane, std::size_t width) const {
    if (row.task == TaskId::none) return paint(style_, Colour::faint, std::string(width, '-'));
    if (row.task != lane) return paint(style_, Colour::faint, fmt::format("{:^{}}", '|', width));
    return paint(style_, row.is_critical ? Colour::alarm : Colour::strong,
                 fmt::format("{:^{}}", row.is_critical ? '!' : '*', width));
  }

  /// Says where the story's tasks were started, on one line for each place.
  void origins(const std::map<TaskId, std::string>& lanes) {
    std::map<std::string, std::vector<std::string>> by_place;
    for (const auto& [task, title] : lanes) {
      const std::string& where = explanation_->tasks.at(task).started_at.where;
      if (!where.empty()) by_place[where].push_back(name(task));
    }
    for (const auto& [where, names] : by_place) {
      line(paint(style_, Colour::faint,
                 fmt::format("started at {}: {}", printable(where), fmt::join(names, ", "))));
    }
    std::set<std::pair<std::string, std::string>> jobs;
    for (const Explanation::Row& row : explanation_->story) {
      if (const auto& job = row.backtrace.job; job && !job->posted_at.empty())
        jobs.emplace(job->posted_at, job->name());
    }
    for (const auto& [where, job] : jobs)
      line(paint(style_, Colour::faint, fmt::format("posted at {}: {}", printable(where), printable(job))));
  }

  void output(std::string_view text) {
    if (text.ends_with('\n')) text.remove_suffix(1);
    if (text.empty()) return;
    const auto total = static_cast<std::size_t>(std::ranges::count(text, '\n')) + 1;
    for (std::size_t skipped = kMaxOutputLines; skipped < total; ++skipped)
      text.remove_prefix(text.find('\n') + 1);
    gap();
    line(total > kMaxOutputLines
             ? fmt::format("output (the last {} of {}; `show --output` has all):", kMaxOutputLines,
                           counted(total, "line"))
             : "output:");
    for (const std::string& part : printable_lines(text)) line("  " + clipped(part, kMaxOutputLineLength));
  }

  const Explanation* explanation_;
  Style style_;
  std::string text_;
};

}  // namespace

std::string subject_of(const recorder::Launch& launch) {
  const std::string key = recorder::test_key(launch);
  if (launch.start == 0 || !launch.test.empty()) return printable(key);
  return printable(
      fmt::format("{}, started by {}", launch.wrapped.substr(launch.wrapped.rfind('/') + 1), key));
}

std::string explain(const recorder::Recording& recording, const Style& style) {
  const Explanation explanation = explanation_of(recording.run, Names(recording.run.trace));
  return Page(explanation, style).write(recording.run);
}

std::string show(const recorder::Recording& recording, const Style& style, std::string_view archive) {
  const Outcome& outcome = recording.run.outcome;
  std::string text = paint(style, outcome.verdict() == Verdict::pass ? Colour::good : Colour::alarm,
                           capitals(name_of(outcome.verdict())));
  text += " in " + subject_of(recording.launch);
  if (recording.origin.run_number != 0) text += fmt::format(" on run {}", recording.origin.run_number);
  text += fmt::format(", {} {}\n", recording.origin.shrunk_from.empty() ? "with" : "shrunk to",
                      counted(outcome.preemptions, "preemption"));
  text += explain(recording, style);
  text += "replay: reweave replay " + printable(recording.id);
  if (!archive.empty()) text += " --archive " + printable(shell_word(archive));
  return text + "\n";
}

}  // namespace reweave::report
