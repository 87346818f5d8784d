// One-time initialisation: pthread_once, and the guards of static variables. One task at a time is let in to
// the real function, which therefore never blocks.
#pragma once

#include "engine/core/task.h"

namespace reweave::engine {

void enter_once(Task& task, const void* flag, Code code);
void leave_once(Task& task, const void* flag, Code code);

}  // namespace reweave::engine
