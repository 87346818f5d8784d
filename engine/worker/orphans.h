// Sees to it that no process outlives its run. Whatever a worker leaves behind becomes its lane's child, even
// if it has left the worker's group and session.
#pragma once

#include <sys/types.h>

namespace reweave::engine {

/// For a new lane.
void adopt_orphans();

/// Reaps those that have ended. Returns whether any other is left. `worker_id` is left alone.
bool reap_orphans(pid_t worker_id);

/// Call once a worker has been reaped. Kills all that it has started, unless that is meant for a wrapper.
void end_orphans();

}  // namespace reweave::engine
