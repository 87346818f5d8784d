// What a strategy is to the scheduler.
#pragma once

#include <cstdint>

#include "engine/base/containers.h"
#include "engine/core/task.h"

namespace reweave::engine {

/// Tasks in no particular order, each of which knows its index.
template <std::uint32_t Task::* Index>
class TaskSet : public Vector<Task*> {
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

/// What a strategy may pick from. Each task's `pending` says what it would do.
struct Candidates {
  /// The task that made the last step, or null before the first. It may have blocked or finished since.
  Task* running = nullptr;
  /// The tasks whose pending operations are enabled, the running one included.
  TaskSet<&Task::ready_index> ready;
  /// Parked tasks that may wake spuriously.
  TaskSet<&Task::spurious_index> may_wake_spuriously;
};

/// Lives in the run's memory and is never destroyed. It changes no task, and keeps what it knows of them
/// itself.
class Picker {
 public:
  /// Returns a task of `from.ready`, which is not empty, or one of `from.may_wake_spuriously` to wake it
  /// spuriously. `current` is `from.running` if that task can go on, and otherwise null. If the strategy
  /// first makes the clock run late, `from` shows the tasks that this wakes.
  virtual Task& pick(const Candidates& from, Task* current) = 0;

  /// Returns a number below `alternatives`, which is at least 2.
  virtual std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) = 0;

  /// No task is ready. Returns true to have pick() called all the same, for a spurious wakeup.
  virtual bool wants_spurious_wakeup(const Candidates& /*from*/) { return false; }

  /// Called for every task, in the order of their IDs. `parent` is null for the root.
  virtual void on_spawn(Task* /*parent*/, Task& /*child*/) {}

  /// A picker that wraps this one has overruled its pick of `task`, and wants others picked for a while.
  virtual void on_overruled(Task& /*task*/) {}

  /// Wakes the externally blocked tasks that can go on. If `idle`, nothing else can run, so it also waits and
  /// lets the clock follow. Returns whether anything changed. Only a replay overrides the core's way.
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

/// Leaves to another picker whatever it does not override.
class PickerWrapper : public Picker {
 public:
  Task& pick(const Candidates& from, Task* current) override { return inner_.pick(from, current); }
  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    return inner_.choose(task, kind, alternatives);
  }
  bool wants_spurious_wakeup(const Candidates& from) override { return inner_.wants_spurious_wakeup(from); }
  void on_spawn(Task* parent, Task& child) override { inner_.on_spawn(parent, child); }
  void on_overruled(Task& task) override { inner_.on_overruled(task); }
  bool consult_outside(bool idle) override { return inner_.consult_outside(idle); }
  std::uint64_t observe(Task& task, std::uint64_t observed) override {
    return inner_.observe(task, observed);
  }
  void on_end() override { inner_.on_end(); }

 protected:
  explicit PickerWrapper(Picker& inner) : inner_(inner) {}
  ~PickerWrapper() = default;

  Picker& inner_;
};

}  // namespace reweave::engine
