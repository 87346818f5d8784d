// The choice point. A task announces an operation through one of these functions and stops. When the function
// returns, the task has been chosen and the step is recorded: it now carries out the operation, and runs
// undisturbed until it announces the next. `task` is always the calling task.
#pragma once

#include <cstdint>

#include "engine/core/task.h"

namespace reweave::engine {

/// An operation that is always enabled.
void perform(Task& task, const Operation& operation);

/// The switch point just after an unlock, a notify or the like.
inline void resume(Task& task, Code code) { perform(task, {Op::resume, nullptr, code}); }

/// An operation that is enabled while `gate` is open, or once `deadline` has passed. Returns whether the gate
/// is open. The wait is durable.
bool pass(Task& task, Gate& gate, const Operation& operation, VirtualTime deadline = kNever);

void set_gate_with_waiters(Gate& gate, bool open);

inline void set_gate(Gate& gate, bool open) {
  if (gate.has_waiters()) {
    set_gate_with_waiters(gate, open);
  } else {
    gate.open = open;
  }
}

struct Wait {
  VirtualTime deadline = kNever;
  /// The strategy may end the wait for no reason.
  bool may_be_spurious = false;
  /// Makes the wait external: it also ends when this is ready. See outside.h.
  Outside* outside = nullptr;
};

/// An operation that is enabled once the task is woken. A task whose deadline has passed can still be woken
/// until it runs, so it should stay in whatever list its waker looks at, and leave that afterwards.
Woken park(Task& task, const Operation& operation, const Wait& wait = {});

/// Enables a parked task's operation. Does nothing to a task that is not parked, or was woken already.
void wake(Task& sleeper, Woken reason = Woken::by_task);

/// Has `task` look for signals and cancellation: now if its wait allows that, else at its next step.
void interrupt(Task& task);

/// Blocks durably until every other task is durably blocked or finished.
void await_settle(Task& task, Code code);

/// A recorded choice among `alternatives`, which is at least 1. Alternative 0 must be the ordinary
/// outcome. Call it while carrying out a step. See protocol/choice.h.
std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives);

/// Records a value that came from the outside. A replay returns the recorded one instead.
std::uint64_t observe(Task& task, std::uint64_t observed);

/// The attempt in the task's last step did not succeed, or timed out.
void record_failed_attempt(Task& task);

/// What the task's last step gave. Call it before any other step is made.
void record_result(Task& task, ResultKind kind, std::uint64_t value);

/// The task's last step touched another object as well.
void record_also(Task& task, Object& object, Access access);

// The rest is for the core.

void announce(Task& task, const Operation& operation);

/// Lets the strategy choose, and returns when `task` is chosen. For a finished task, that is when its fiber
/// is used again.
void reschedule(Task& task);

/// Chooses the next task and records its step. Returns null if all tasks have finished.
Task* choose_next(Task* last);

/// For a task that will never run again.
void withdraw_from_waits(Task& task);

}  // namespace reweave::engine
