// What a strategy is to the scheduler.
#pragma once

#include <cstdint>

#include "engine/core/task.h"

namespace reweave::engine {

/// Lives in the run's memory and is never destroyed.
class Picker {
 public:
  /// Returns a task of `bubble.ready`, which is not empty, or one of `bubble.may_wake_spuriously` to wake it
  /// spuriously. Each task's `pending` says what it would do. `running` made the last step, and is null if it
  /// cannot go on. Under Clock::late this may first call move_clock.
  virtual Task& pick(Task* running) = 0;

  /// Returns a number below `alternatives`, which is at least 2.
  virtual std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) = 0;

  /// No task is ready. Returns true to have pick() called all the same, for a spurious wakeup.
  virtual bool wants_spurious_wakeup() { return false; }

  /// `parent` is null for the root.
  virtual void on_spawn(Task* /*parent*/, Task& /*child*/) {}

  /// Wakes the externally blocked tasks that can go on. If `idle`, nothing else can run, so it also waits and
  /// lets the clock follow. Returns whether anything changed.
  virtual bool consult_outside(bool idle);

  /// Returns what the program is to see of something that the outside gave as `observed`.
  virtual std::uint64_t observe(Task& /*task*/, std::uint64_t observed) { return observed; }

  /// The run is over. Not called if the worker was killed. `pending` is still set for unfinished tasks.
  virtual void on_end() {}

  /// How many more times the running task is to go on at an unlock, or just after one or the like. The
  /// scheduler may count it down rather than call pick(). It does not look inside a picker that another
  /// wraps.
  std::uint32_t minor_stays = 0;

 protected:
  Picker() = default;
  ~Picker() = default;
  Picker(const Picker&) = default;
  Picker& operator=(const Picker&) = default;
};

}  // namespace reweave::engine
