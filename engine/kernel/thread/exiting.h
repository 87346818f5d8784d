// The switch points within a program's exit.
//
// Other threads run on while `exit` calls the static destructors, and until the process is gone. So while
// there are any, each destructor is a step, and so is the end of the process.
#pragma once

#include "engine/core/task.h"

namespace reweave::engine {

/// Call after the step Op::exit.
void begin_exit(Task& task, int status);

/// Call before a static destructor or a function that was given to atexit.
void step_before_exit_handler(void* handler);

/// Call after the last of them.
void step_before_process_ends();

/// At the end of a run that did not pass.
void explain_exit_in_progress();

}  // namespace reweave::engine
