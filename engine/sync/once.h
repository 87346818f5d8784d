// One-time initialisation: pthread_once, and the guards of static variables. One task at a time is let in to
// the real function, which therefore never blocks.
#pragma once

#include "engine/core/task.h"

namespace reweave::engine {

/// `is_done` says that the task can see the work to be finished.
void enter_once(Task& task, const void* flag, bool is_done, Code code);
void leave_once(Task& task, const void* flag, Code code);

/// Whether a worker's later runs find the flag as this one leaves it, and so it makes no steps.
bool is_once_silent(const void* flag);

/// For a flag whose routine has run. If a task of this run has seen to that, coming by again can change
/// nothing, so this orders `task` after it and returns true without a step.
bool skip_finished_once(Task& task, const void* flag);

/// Whether a task of this run has left it before.
bool was_once_left(const void* flag);

/// In place of leave_once, for a task that found the work done. It makes no step, and entering counts as a
/// read, so that an exhaustive search does not try every order of those who come later.
void pass_once_by(Task& task, const void* flag);

}  // namespace reweave::engine
