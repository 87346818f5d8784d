#include "report/analysis/wait_graph.h"

#include <algorithm>
#include <ranges>

namespace reweave::report {
namespace {

bool is_notify(Op op) { return op == Op::notify_one || op == Op::notify_all || op == Op::futex_wake; }

/// Follows the steps, keeping what the end of the run depends on.
class WaitTracker {
 public:
  explicit WaitTracker(const Names& names)
      : trace_(&names.trace()), objects_(trace_->objects.size()), tasks_(names.tasks().size()) {}

  void step(const Moment& moment) {
    ObjectState& object = objects_.at(raw(moment.event.object()));
    TaskState& task = tasks_[raw(moment.event.task)];
    if (takes_hold(moment.op) && !moment.failed) object.holds.push_back(moment);
    if (ends_hold(moment.op) && !moment.failed) release(object.holds, moment.event.task);
    if (moment.op == Op::destroy && !moment.failed) object = {};
    if (is_notify(moment.op)) {
      object.notify = moment;
      object.waiters_at_notify = object.waiters;
    }
    if ((moment.op == Op::wait || moment.op == Op::futex_wait) && !moment.failed) {
      ++object.waiters;
      task.wait = moment;
      task.before_wait = task.last_step;
    }
    if (moment.op == Op::wake_up && object.waiters > 0) --object.waiters;
    if (order_ != nullptr && order_->address == raw(moment.step)) overtaken_ = moment.event.task;
    task.last_step = moment.step;
  }

  [[nodiscard]] WaitGraph close(const std::vector<Moment>& pending) const {
    std::vector<std::vector<Moment>> held(tasks_.size());
    for (const ObjectState& object : objects_) {
      for (const Moment& hold : object.holds) held[raw(hold.event.task)].push_back(hold);
    }
    WaitGraph graph;
    for (const Moment& moment : pending) {
      WaitGraph::Task& task =
          graph.tasks.emplace_back(WaitGraph::Task{moment, std::move(held[raw(moment.event.task)])});
      std::ranges::sort(task.holds, {}, &Moment::step);
      if (!is_blocked(moment)) continue;
      find_obstacles(task);
      if (lost_its_wakeup(moment)) {
        const Moment& notify = objects_[raw(moment.event.object())].notify;
        const TaskState& waiter = tasks_[raw(moment.event.task)];
        const bool decides = order_ != nullptr && order_->task == moment.event.task &&
                             overtaken_ == notify.event.task && order_->address <= raw(notify.step);
        graph.lost_wakeups.push_back({notify, waiter.wait, decides || notify.step > waiter.before_wait});
      }
    }
    return graph;
  }

 private:
  struct ObjectState {
    std::vector<Moment> holds;
    Moment notify;
    std::uint32_t waiters = 0;
    std::uint32_t waiters_at_notify = 0;
  };
  struct TaskState {
    Moment wait;
    StepNumber before_wait{};
    StepNumber last_step{};
  };

  /// Ends `task`'s latest hold, or else someone else's: a plain mutex may be unlocked by any task.
  static void release(std::vector<Moment>& holds, TaskId task) {
    if (holds.empty()) return;
    const auto own = std::find_if(holds.rbegin(), holds.rend(),
                                  [task](const Moment& hold) { return hold.event.task == task; });
    holds.erase(std::prev(own != holds.rend() ? own.base() : holds.end()));
  }

  void find_obstacles(WaitGraph::Task& task) const {
    const Moment& pending = task.pending;
    const recorder::ObjectInfo& object = trace_->object(pending.event.object());
    if (object.kind == ObjectKind::task && object.address < tasks_.size()) {
      task.waits_for.push_back(static_cast<TaskId>(object.address));
    }
    for (const Moment& hold : objects_[raw(pending.event.object())].holds) {
      if (!task.waits_for.empty() && task.waits_for.back() == hold.event.task) continue;
      task.obstacles.push_back(hold);
      task.waits_for.push_back(hold.event.task);
    }
  }

  /// Every idle waiter has a notify somewhere behind it. One counts as lost only if it found nobody waiting,
  /// or came when this task had already decided to wait.
  [[nodiscard]] bool lost_its_wakeup(const Moment& pending) const {
    const ObjectState& object = objects_[raw(pending.event.object())];
    const TaskState& task = tasks_[raw(pending.event.task)];
    if (pending.op != Op::wake_up || !object.notify || object.notify.step > task.wait.step) return false;
    if (object.notify.event.task == pending.event.task) return false;
    return object.waiters_at_notify == 0 || object.notify.step > task.before_wait;
  }

  const recorder::Trace* trace_;
  std::vector<ObjectState> objects_;
  std::vector<TaskState> tasks_;
  const recorder::Note* order_ = deciding_order_in(*trace_);
  TaskId overtaken_ = TaskId::none;  ///< The task that came too soon, by that order.
};

/// Depth first, on a stack of its own, as a chain of joins can be as long as there are tasks.
std::vector<TaskId> find_cycle(const std::vector<WaitGraph::Task>& waiting, std::size_t task_count) {
  std::vector<std::span<const TaskId>> unexplored(task_count);
  for (const WaitGraph::Task& task : waiting) unexplored[raw(task.pending.event.task)] = task.waits_for;
  std::vector<bool> on_path(task_count);
  for (const WaitGraph::Task& start : waiting) {
    std::vector<TaskId> path{start.pending.event.task};
    while (!path.empty()) {
      std::span<const TaskId>& edges = unexplored[raw(path.back())];
      on_path[raw(path.back())] = !edges.empty();
      if (edges.empty()) {
        path.pop_back();
        continue;
      }
      const TaskId next = edges.front();
      edges = edges.subspan(1);
      if (on_path[raw(next)]) return {std::ranges::find(path, next), path.end()};
      path.push_back(next);
    }
  }
  return {};
}

}  // namespace

const recorder::Note* deciding_order_in(const recorder::Trace& trace) {
  const auto found = std::ranges::find_if(trace.notes, [](const recorder::Note& note) {
    return note.kind == NoteKind::insight && note.address != 0;
  });
  return found != trace.notes.end() ? &*found : nullptr;
}

WaitGraph wait_graph_of(const Names& names) {
  WaitTracker tracker(names);
  std::vector<Moment> pending;
  MomentReader reader(names.trace());
  for (Moment moment; reader.next(moment);) {
    if (moment.is(EventKind::step)) tracker.step(moment);
    if (moment.is(EventKind::pending)) pending.push_back(moment);
  }
  WaitGraph graph = tracker.close(pending);
  for (WaitGraph::Task& task : graph.tasks) {
    if (const Moment* handler = reader.handler_of(task.pending.event.task)) task.handler = *handler;
  }
  graph.cycle = find_cycle(graph.tasks, names.tasks().size());
  // A cycle explains the graph by itself, and its bystanders wait for notifies that it keeps from
  // coming.
  if (!graph.cycle.empty()) graph.lost_wakeups.clear();
  return graph;
}

}  // namespace reweave::report
