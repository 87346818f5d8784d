#include "report/views/json.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "report/analysis/explanation.h"
#include "report/analysis/phrases.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

Json to_json(TaskId task) { return task == TaskId::none ? Json() : Json(raw(task)); }

Json to_json(const Frame& frame) {
  if (frame.where.empty()) return {};
  return {{"where", frame.where},
          {"function", frame.function},
          {"file", frame.file},
          {"line", frame.line},
          {"source", frame.source}};
}

Json to_json(const std::optional<Job>& job) {
  if (!job) return {};
  return {{"function", job->frame.function}, {"posted_at", job->posted_at}};
}

Json to_json(const Explanation::Suspended& suspended) {
  return {{"count", suspended.count}, {"place", to_json(suspended.place)}};
}

Json to_json(const Explanation::Holding& hold) {
  return {{"object", hold.object}, {"place", to_json(hold.place)}};
}

Json to_json(const Explanation::Finding& finding) {
  return {{"text", finding.text},
          {"task", to_json(finding.task)},
          {"related", finding.is_related},
          {"stack", report::to_json(finding.backtrace)}};
}

Json to_json(const Explanation::Row& row) {
  return {{"step", raw(row.step)},
          {"task", to_json(row.task)},
          {"text", row.text},
          {"critical", row.is_critical},
          {"before_next", row.is_between_steps},
          {"place", to_json(row.backtrace.place())},
          {"call", row.backtrace.call},
          {"job", to_json(row.backtrace.job)},
          {"stack", report::to_json(row.backtrace)}};
}

Json to_json(const std::pair<const TaskId, Explanation::Task>& entry) {
  const auto& [id, task] = entry;
  return {{"task", raw(id)},
          {"name", task.name},
          {"path", task.path},
          {"started_at", to_json(task.started_at)},
          {"finished", task.finished}};
}

Json to_json(const Explanation::Wait& wait);

template <class Range>
Json array_of(const Range& items) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(to_json(item));
  return array;
}

Json to_json(const Explanation::Wait& wait) {
  return {{"task", to_json(wait.task)},
          {"blocking", name_of(wait.blocking)},
          {"text", wait.text},
          {"object", wait.object},
          {"waits_for", array_of(wait.waits_for)},
          {"holds", array_of(wait.holds)},
          {"stack", report::to_json(wait.backtrace)}};
}

}  // namespace

Json to_json(const Backtrace& backtrace) { return array_of(backtrace.frames); }

Json to_json(const recorder::Recording& recording, const Names& names) {
  const Outcome& outcome = recording.run.outcome;
  const Explanation explanation = explanation_of(recording.run, names);
  return {{"id", recording.id},
          {"verdict", name_of(outcome.verdict())},
          {"test", recorder::test_key(recording.launch)},
          {"cause", recording.cause},
          {"trace_hash", fmt::format("{:016x}", outcome.trace_hash)},
          {"steps", outcome.steps},
          {"preemptions", outcome.preemptions},
          {"tasks", outcome.tasks},
          {"summary", explanation.summary},
          {"findings", array_of(explanation.findings)},
          {"waits", array_of(explanation.waits)},
          {"coroutines", array_of(explanation.coroutines)},
          {"cycle", array_of(explanation.cycle)},
          {"story", array_of(explanation.story)},
          {"insights", explanation.insights},
          {"excerpts", explanation.excerpts},
          {"inputs", explanation.inputs},
          {"remarks", explanation.remarks},
          {"advice", explanation.advice},
          {"involved", array_of(explanation.tasks)},
          {"output", recording.run.output}};
}

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace);
}

void write_report_json(std::ostream& out, const recorder::Recording& recording) {
  out << json_text(to_json(recording, Names(recording.run.trace)), 2) << '\n';
}

void write_steps_json(std::ostream& out, const Names& names, const StepFilter& filter) {
  bool is_first = true;
  for_each_moment(names, filter, [&](const Moment& moment) {
    Json entry{{"step", raw(moment.step)},
               {"kind", name_of(moment.event.kind)},
               {"task", to_json(moment.has_task() ? moment.event.task : TaskId::none)},
               {"time_ns", moment.time.time_since_epoch().count()},
               {"text", moment_text(names, moment)}};
    if (moment.has_operation()) {
      entry["operation"] = reweave::name_of(moment.op);
      entry["object"] = names.name(moment.event.object());
      entry["where"] = names.backtrace(moment).place().where;
    }
    if (moment.is(EventKind::step)) entry["preemption"] = moment.event.has(step_flag::kPreemption);
    out << (std::exchange(is_first, false) ? "[\n" : ",\n") << json_text(entry);
  });
  out << (is_first ? "[]\n" : "\n]\n");
}

}  // namespace reweave::report
