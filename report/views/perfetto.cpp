#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "report/analysis/explanation.h"
#include "report/analysis/timeline.h"
#include "report/views/json.h"
#include "report/views/timeline_files.h"

namespace reweave::report {
namespace {

/// Viewers take thread 0 for the kernel's idle task.
std::uint64_t thread_of(TaskId task) { return std::uint64_t{raw(task)} + 1; }

class EventList {
 public:
  void add(std::string_view phase, std::string_view name, TaskId task, double position,
           Json fields = Json::object()) {
    fields.update({{"ph", phase}, {"name", name}, {"pid", 1}, {"tid", thread_of(task)}, {"ts", position}});
    text_ += text_.empty() ? "{\"traceEvents\":[\n" : ",\n";
    text_ += json_text(fields);
  }

  std::string close() && { return std::move(text_) + "\n]}\n"; }

 private:
  std::string text_;
};

double position(std::uint64_t steps) { return static_cast<double>(steps); }
double middle_of(StepNumber step) { return position(raw(step)) - 0.5; }

Json arguments_of(const Timeline::Caption& caption) {
  const Frame& place = caption.backtrace->place();
  if (place.where.empty()) return Json::object();
  return {{"where", place.where}, {"source", place.source}};
}

void add_lane(EventList& events, const Timeline& timeline, TaskId task) {
  constexpr auto kStates =
      std::to_array<std::string_view>({"runnable", "running", "durably blocked", "externally blocked"});
  for (const Timeline::Span& span : timeline.lanes[raw(task)]) {
    if (span.state == Timeline::State::runnable) continue;
    const Timeline::Caption& caption = timeline.captions[span.caption];
    const std::string_view state = kStates.at(raw(span.state));
    events.add("X", caption.text.empty() ? std::string(state) : fmt::format("{}: {}", state, caption.text),
               task, position(span.begin),
               {{"cat", "state"}, {"dur", span.end - span.begin}, {"args", arguments_of(caption)}});
  }
}

void add_steps(EventList& events, const Timeline& timeline) {
  std::uint64_t number = timeline.begin;
  for (const Timeline::Step& step : timeline.steps) {
    const Timeline::Caption& caption = timeline.captions[step.caption];
    Json arguments = arguments_of(caption);
    arguments["step"] = number + 1;
    events.add("X", caption.text, step.task, position(number++),
               {{"cat", "step"}, {"dur", 1}, {"args", std::move(arguments)}});
  }
  for (const Timeline::Arrow& arrow : timeline.arrows) {
    const std::string_view name = arrow.is_spawn ? "spawn" : "wake";
    const Json flow{{"cat", "flow"}, {"id", raw(arrow.to)}, {"bp", "e"}};
    events.add("s", name, timeline.step(arrow.from).task, middle_of(arrow.from), flow);
    events.add("f", name, timeline.step(arrow.to).task, middle_of(arrow.to), flow);
  }
}

}  // namespace

std::string timeline_perfetto(const recorder::Recording& recording) {
  const Names names(recording.run.trace);
  const Timeline timeline = timeline_of(names);
  EventList events;
  const std::string title =
      fmt::format("{} in {}", name_of(recording.run.outcome.verdict()), recorder::test_key(recording.launch));
  events.add("M", "process_name", TaskId::root, 0, {{"args", {{"name", title}}}});
  for (std::uint32_t index = 0; index < timeline.lanes.size(); ++index) {
    events.add("M", "thread_name", TaskId{index}, 0, {{"args", {{"name", names.name(TaskId{index})}}}});
    add_lane(events, timeline, TaskId{index});
  }
  add_steps(events, timeline);
  for (const Timeline::Mark& mark : timeline.marks) {
    events.add("i", mark.text, TaskId::root, position(mark.position), {{"cat", "clock"}, {"s", "p"}});
    if (mark.is_settle) continue;
    const double seconds = std::chrono::duration<double>(mark.time.time_since_epoch()).count();
    events.add("C", "virtual clock", TaskId::root, position(mark.position),
               {{"args", {{"seconds", seconds}}}});
  }
  for (const Explanation::Row& row : explanation_of(recording.run, names).story) {
    if (!row.is_critical || row.task == TaskId::none || raw(row.step) <= timeline.begin) continue;
    events.add("i", row.text, row.task, middle_of(row.step),
               {{"cat", "critical"}, {"s", "t"}, {"args", {{"where", row.backtrace.place().where}}}});
  }
  return std::move(events).close();
}

}  // namespace reweave::report
