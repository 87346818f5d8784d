// The system calls that no part of the engine serves. They go to the kernel as they are.
//
// A call that blocks there holds up the worker, and the watchdog ends the run as inconclusive. The danger is
// a call that wakes a task behind the engine's back, at once or later: the run would look like a deadlock. So
// there is a list of the calls that cannot, and after any other, a deadlock is inconclusive.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

long pass_on_unserved(const Call& call);

}  // namespace reweave::engine
