// Waits that the world outside the bubble can end.
#pragma once

#include <poll.h>

#include <span>
#include <string_view>

#include "engine/core/state.h"
#include "engine/core/task.h"

namespace reweave::engine {

/// Pass one to park(). Its methods are called by the scheduler, in the task's process but on no task.
class Outside {
 public:
  /// Whether the task could go on now. Must not block.
  virtual bool ready() = 0;

  /// If ready() can only change when one of these does, the scheduler sleeps on them instead of polling.
  virtual std::span<const pollfd> descriptors() { return {}; }

  /// True if nothing will ever come, as from a standard input that is known to be open and silent. The wait
  /// is still external, but no real time is spent on it.
  virtual bool silent() { return false; }

  /// Adds a `waiting` note for `task`, and `advice` on how to bring the dependency inside.
  virtual void explain(const Task& task) = 0;

 protected:
  Outside() = default;
  ~Outside() = default;
  Outside(const Outside&) = default;
  Outside& operator=(const Outside&) = default;
};

/// Sleeps for a moment of real time, and adds it to `spent`. Returns false once that is past the hang
/// timeout.
bool pause_briefly(Nanoseconds& spent);

/// Holds up the whole worker until `has_come()`, for up to the hang timeout. It is for a replay in which the
/// outside is slower than it was when recorded.
template <class Condition>
bool catch_up(Condition has_come) {
  for (Nanoseconds spent{}; !has_come();) {
    if (!pause_briefly(spent)) return false;
  }
  return true;
}

/// A task has signalled another process, or begun to wait for one. The silence so far no longer counts
/// towards the hang timeout.
void expect_answer_from_outside();

/// Whether a child that runs natively may use it too.
inline bool is_shared_with_children(const volatile void* address) {
  return this_run().has_forked && is_shared_memory(address);
}

/// Call before waiting on a primitive whose waiters only the engine knows. Ends the run if a child may use it
/// too.
void escape_if_shared(const volatile void* address, std::string_view what);

/// The program has used `what`, which may wake a task without the engine's knowing. No deadlock is certain
/// then.
void note_uncontrolled_wake(std::string_view what);

// The rest is for the core, and for replay.

/// The first thing that was so noted. Empty if there is none.
std::string_view uncontrolled_wake();

void start_watching(Task& task, Outside& outside);
void stop_watching(Task& task);

/// Waits, for up to the hang timeout, until the outside is ready for `task`. Then wakes it and returns true.
bool await_outside(Task& task);

/// Call before the clock jumps by `delay`. If other programs of a wrapper may be at work, it takes that long.
void keep_pace_with_peers(Nanoseconds delay);

/// Call before the clock moves past spinning tasks by `delay`. They may be waiting for a child, so it takes
/// that long while one is at work.
void keep_pace_with_working_children(Nanoseconds delay);

/// Sleeps for a moment if a child is at work and the run still has time for that. Returns whether it did.
bool pause_for_working_children();

}  // namespace reweave::engine
