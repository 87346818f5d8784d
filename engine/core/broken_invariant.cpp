#include "engine/core/broken_invariant.h"

#include <algorithm>

namespace reweave::engine {
namespace {

bool is_alive_in(const Bubble& state, const Task& task) {
  return !task.finished && raw(task.id) < state.tasks.size() && state.tasks[raw(task.id)] == &task;
}

template <std::uint32_t Task::* Index>
bool is_consistent(const Bubble& state, const TaskSet<Index>& set) {
  for (std::uint32_t index = 0; index < set.size(); ++index) {
    if (set[index]->*Index != index || !is_alive_in(state, *set[index])) return false;
  }
  return std::ranges::all_of(state.tasks, [&set](const Task* task) {
    return task == nullptr || task->*Index == Task::kNowhere ||
           (task->*Index < set.size() && set[task->*Index] == task);
  });
}

bool is_linked(const Task& task) {
  return (task.previous != nullptr ? task.previous->next : task.queue->front()) == &task &&
         (task.next == nullptr || (task.next->previous == &task && task.next->queue == task.queue));
}

std::string_view broken_by_task(const Bubble& state, const Task& task) {
  if (!is_alive_in(state, task)) return "an unfinished task is listed under its ID";
  if (task.queue != nullptr && !is_linked(task)) return "a queued task is linked to its neighbours";
  const bool may_leave_wait = task.woken != Woken::not_yet || task.expired;
  if (task.parked && task.ready() != may_leave_wait)
    return "a parked task is ready exactly if it was woken or has timed out";
  if (task.spurious_index != Task::kNowhere && (!task.parked || task.ready()))
    return "only a blocked, parked task may wake spuriously";
  if (task.resting && task.ready()) return "a resting task is not ready";
  if (task.gate != nullptr && task.queue != &task.gate->overflow && task.ready() != task.gate->open)
    return "a task at a gate is ready exactly if the gate is open";
  return {};
}

std::string_view broken_by_timers(const VirtualTimers& timers) {
  for (std::uint32_t index = 0; index < timers.heap.size(); ++index) {
    const VirtualTimers::Entry& entry = timers.heap[index];
    if (entry.timer->heap_index != index) return "an armed timer knows its place in the heap";
    if (entry.deadline <= timers.present) return "a timer that is due has fired";
    if (index != 0 && entry.deadline < timers.heap[(index - 1) / 2].deadline)
      return "the heap of timers is in order";
  }
  return {};
}

}  // namespace

std::string_view broken_invariant(const Bubble& state, const VirtualTimers& timers) {
  if (!is_consistent(state, state.ready)) return "the ready tasks are alive, and know their places";
  if (!is_consistent(state, state.may_wake_spuriously))
    return "the tasks that may wake spuriously are alive, and know their places";
  std::uint32_t unfinished = 0;
  for (const Task* task : state.tasks) {
    if (task == nullptr) continue;
    ++unfinished;
    if (const std::string_view broken = broken_by_task(state, *task); !broken.empty()) return broken;
  }
  if (unfinished != state.unfinished) return "the count of unfinished tasks is right";
  return broken_by_timers(timers);
}

}  // namespace reweave::engine
