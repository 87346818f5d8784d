// A thread's scheduling policy, niceness and I/O priority. They are checked as Linux checks them and reported
// back, and have no effect on the schedule.
#pragma once

#include "engine/core/interrupt.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

long set_scheduling(InheritedState& thread, int policy, int priority);

/// The sched_* calls that begin with a thread's ID.
long control_scheduling(const Call& call);

/// getpriority and setpriority.
long control_niceness(const Call& call);

/// ioprio_get and ioprio_set.
long control_io_priority(const Call& call);

}  // namespace reweave::engine
