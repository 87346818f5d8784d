#include "report/analysis/processes.h"

#include <fmt/format.h>

#include <ranges>

#include <algorithm>
#include "report/analysis/wait_graph.h"
#include "report/wording/sentences.h"

namespace reweave::report {
namespace {

TaskId process_of(const Names& names, TaskId task) { return names.tasks().at(raw(task)).process; }

/// The step that took `lock` in the parent of `process`, if it was still held at the fork.
Moment hold_at_fork(const Names& names, const recorder::ObjectInfo& lock, TaskId process) {
  const TaskId parent = process_of(names, names.tasks()[raw(process)].parent);
  std::vector<Moment> holds;
  MomentReader reader(names.trace());
  for (Moment moment;
       reader.next(moment) && !(moment.is(EventKind::spawn) && moment.event.task == process);) {
    if (!moment.is(EventKind::step) || moment.failed || process_of(names, moment.event.task) != parent ||
        names.trace().object(moment.event.object()) != lock)
      continue;
    if (takes_hold(moment.op)) holds.push_back(moment);
    if (ends_hold(moment.op) && !holds.empty()) holds.pop_back();
  }
  return holds.empty() ? Moment{} : holds.front();
}

}  // namespace

std::vector<ChildFailure> child_failures_in(const Names& names) {
  std::vector<ChildFailure> failures;
  for (const recorder::Note& note : std::views::reverse(names.trace().notes)) {
    if (note.kind != NoteKind::child_failure || !names.has(note.task)) continue;
    // exit() leaves a note when it is called, and another when it ends the process. The first has the caller.
    if (!failures.empty() && failures.back().note->task == note.task &&
        failures.back().note->message() == note.message() && failures.back().note->object == note.object)
      failures.pop_back();
    const std::string sentence = sentence_of(note.message());
    if (note.object == ObjectId::none) {
      failures.push_back({note.task,
                          note.topic == Topic::exit_status ? "in this child process, " + sentence
                                                           : "this child process died: " + sentence,
                          &note, false});
    } else if (const auto victim = static_cast<TaskId>(names.trace().object(note.object).address);
               names.has(victim)) {
      failures.push_back({victim,
                          fmt::format("{} killed this child process: {}", names.name(note.task), sentence),
                          &note, true});
    }
  }
  // Others may have failed as they were meant to, as in a death test.
  if (const recorder::Note* order = deciding_order_in(names.trace());
      order != nullptr && names.has(order->task)) {
    std::ranges::stable_partition(failures, [&](const ChildFailure& failure) {
      return process_of(names, failure.task) == process_of(names, order->task);
    });
  }
  return failures;
}

TaskId failed_task(const recorder::Run& run, const Names& names) {
  const recorder::Note* cause = run.trace.note(NoteKind::cause);
  const TaskId culprit = cause != nullptr && names.has(cause->task) ? cause->task : TaskId::root;
  if (run.outcome.ending == Ending::exit_status || run.outcome.ending == Ending::signal) {
    for (const ChildFailure& failure : child_failures_in(names)) {
      if (!failure.was_killed) return failure.task;
    }
  }
  if (cause != nullptr || run.outcome.ending == Ending::completed) return culprit;
  const WaitGraph graph = wait_graph_of(names);
  if (!graph.cycle.empty()) return graph.cycle.front();
  // A parent that waits for its child only shows the child's trouble.
  const auto stuck = std::ranges::find_if(graph.tasks, [](const WaitGraph::Task& task) {
    return task.pending.op != Op::wait_for_child && task.waits_for.empty();
  });
  return stuck != graph.tasks.end() ? stuck->pending.event.task : culprit;
}

std::string inherited_lock_text(const Names& names, const Moment& pending) {
  if (!takes_hold(pending.op)) return {};
  const recorder::ObjectInfo& lock = names.trace().object(pending.event.object());
  for (TaskId process = process_of(names, pending.event.task); process != TaskId::root;) {
    const Names::Task& first = names.tasks()[raw(process)];
    if (const Moment hold = hold_at_fork(names, lock, process)) {
      const std::string fork = names.backtrace(first.spawned).place().where;
      return fmt::format(
          ", which {} had taken at {} when {} forked{}{}. A fork keeps only its caller, so nothing can "
          "unlock it",
          names.name(hold.event.task), names.backtrace(hold).place().where, names.name(first.parent),
          fork.empty() ? "" : " at ", fork);
    }
    process = process_of(names, first.parent);
  }
  return {};
}

}  // namespace reweave::report
