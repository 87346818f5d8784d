// Waits that the world outside the bubble can end.
#pragma once

#include <poll.h>

#include <span>

#include "engine/core/task.h"

namespace reweave::engine {

/// Pass one to park(). Its methods are called by the scheduler, on no task in particular.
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

/// Call before reading or polling the run's standard input. Ends the run if the supervisor has yet to read
/// it.
void use_standard_input();

// The rest is for the core, and for replay.

void start_watching(Task& task, Outside& outside);
void stop_watching(Task& task);

/// Waits, for up to the hang timeout, until the outside is ready for `task`. Then wakes it and returns true.
bool await_outside(Task& task);

void reset_outside();

}  // namespace reweave::engine
