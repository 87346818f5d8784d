// The state of the one bubble that a worker runs at a time. Only the core changes it; strategies read it.
#pragma once

#include <cstdint>

#include "engine/core/arena.h"
#include "engine/core/picker.h"
#include "engine/core/task.h"

namespace reweave::engine {

/// Tasks in no particular order, each of which knows its index.
template <std::uint32_t Task::* Index>
class TaskSet : public Array<Task*> {
 public:
  void insert(Task& task) {
    if (task.*Index != Task::kNowhere) return;
    task.*Index = size();
    push(&task);
  }

  void erase(Task& task) {
    const std::uint32_t index = task.*Index;
    if (index == Task::kNowhere) return;
    Task* last = pop();
    (*this)[index] = last;
    last->*Index = index;
    task.*Index = Task::kNowhere;
  }
};

struct Bubble {
  Picker* picker = nullptr;
  Task* running = nullptr;
  /// The tasks whose pending operations are enabled, the running one included.
  TaskSet<&Task::ready_index> ready;
  /// Parked tasks that may wake spuriously.
  TaskSet<&Task::dozing_index> dozing;
  /// Spinning tasks that are giving way to the others.
  Array<Task*> resting;
  /// Externally blocked tasks.
  Array<Task*> external;
  /// Tasks in reweave::wait().
  Array<Task*> settling;
  /// By TaskId. Null once the task has finished.
  Array<Task*> tasks;
  std::uint32_t unfinished = 0;
  /// The number of tasks that had been started when there last came to be two at once.
  std::uint32_t crowded_since = 0;

  /// The step at which the scheduler next does its occasional duties.
  std::uint64_t alarm = 0;
  /// All ones if the trace hash covers objects, which version 1 does not.
  std::uint64_t hashed_objects = 0;
  /// Stacks are collected before this step.
  std::uint64_t stacks_until = 0;
  /// How many times a task may spin before it must give way. A strategy may lower it.
  std::uint32_t spins_before_rest = 0;
  /// Who is doing the waking just now.
  Waker waker = Waker::task;
  bool clock_was_read = false;
  /// How many tasks have Task::free_readings.
  std::uint32_t clock_readers = 0;
  /// The root is a whole program's main thread, rather than a body that reweave::explore runs.
  bool whole_program = false;
  /// The body has returned, so the clock has stopped.
  bool closing = false;
  /// While the run is being concluded: the fiber that a resumed task must go back to with its stack.
  Fiber* inspector = nullptr;
  /// For a strategy: called once, on the stack of the next task that is switched back to.
  void (*on_resume)(Task&) = nullptr;
};

inline constinit Bubble bubble;

/// Whether this process has real threads beside the bubble, which may share locks with its tasks.
inline constinit bool has_outside_threads = false;

}  // namespace reweave::engine
