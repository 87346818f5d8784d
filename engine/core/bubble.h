// The state of the one bubble that a worker runs at a time. Only the core changes it.
#pragma once

#include <cstdint>

#include "engine/base/containers.h"
#include "engine/core/picker.h"
#include "engine/core/task.h"

namespace reweave::engine {

/// Above the few yields that libraries make before they block, since switching at each of those hides bugs.
inline constexpr std::uint32_t kSpinsBeforeRest = 16;

/// A stretch of a run in which its tasks have reached nothing new. See spin.h.
struct Sleeping {
  std::uint64_t reached = 0;  ///< Counts the run's sites, and the starts and ends of its tasks.
  VirtualTime since{};
  std::uint64_t wake_ups = 0;
  Nanoseconds longest{};
  std::uint64_t most_earlier_wake_ups = 0;
};

struct Spinning {
  static constexpr std::uint64_t kNoProgress = ~std::uint64_t{0};

  /// Counts the times that something happened which a spinning task could be waiting for.
  std::uint64_t progress_count = 0;
  std::uint64_t free_spins_used = 0;
  std::uint64_t busy_since = 0;  ///< In steps and free spins.
  VirtualTime busy_start{};
  std::uint64_t stuck_since = 0;  ///< In steps and free spins.
  std::uint64_t stuck_at_progress = kNoProgress;
  std::uint64_t overdue_at_progress = kNoProgress;
  std::uint64_t idle_at_progress = kNoProgress;
  std::uint64_t costly_turns = 0;
  bool has_spent_native_pace = false;
  void (*at_next_switch_point)() = nullptr;
  Sleeping sleep;
};

enum class Handled : std::uint8_t;

struct Bubble : Candidates {
  Picker* picker = nullptr;
  /// Spinning tasks that are giving way to the others.
  Vector<Task*> resting;
  /// Externally blocked tasks.
  Vector<Task*> external;
  /// Tasks in reweave::wait().
  Vector<Task*> settling;
  /// By TaskId. Null once the task has finished.
  Vector<Task*> tasks;
  std::uint32_t unfinished = 0;
  /// The number of tasks that had been started when there last came to be two at once.
  std::uint32_t crowded_since = 0;

  /// The step at which the scheduler next makes its periodic checks.
  std::uint64_t next_check = 0;
  /// All ones if the trace hash covers objects, which version 1 does not.
  std::uint64_t hashed_objects = 0;
  /// Stacks are collected before this step.
  std::uint64_t stacks_until = 0;
  /// How many times a task may spin before it must give way.
  std::uint32_t spins_before_rest = kSpinsBeforeRest;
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
  /// If set, it is called once, on the stack of the next task that is switched back to.
  void (*on_resume)(Task&) = nullptr;
  /// If set, it is called just before the root gets the first other task, and may replace `picker`.
  void (*before_first_spawn)() = nullptr;
  /// If set, it is called when the bubble is about to settle, and may return true after making a task ready.
  bool (*before_settling)() = nullptr;
  /// Runs the handlers of the calling task's deliverable signals. Set once a signal has been sent.
  Handled (*run_signal_handlers)(Task&) = nullptr;
};

}  // namespace reweave::engine
