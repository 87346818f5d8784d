// Decides how each run starts: in the worker of the last one, in a fork of its snapshot, or in a new worker.
//
// A whole program's snapshot is early, before its constructors, or late, at its first spawn. An early one
// serves any plan. A late one saves the set-up too, and serves the plans that share that set-up. A body's
// snapshot follows Options::setup. None of this changes what a run does, only what it costs.
#pragma once

#include <sys/types.h>

namespace reweave::engine {

/// For a lane. Forks a worker from the snapshot if that suits the next run, and otherwise returns 0.
pid_t fork_from_snapshot();

/// For a new worker of a whole program, before its run is prepared. It may return again for later runs.
void snapshot_program();

bool awaits_late_snapshot();

/// Sets Tally::setup_pages. Call it just before the first spawn.
void measure_setup();

/// For a whole program, just before its first spawn. It may return again for later runs.
void snapshot_at_first_spawn();

/// Calls a body's set-up, and takes a snapshot. It may return again for later runs.
void set_up_body(void (*set_up)(void*), void* argument);

/// Whether this worker could be restored now.
bool can_restore();

/// Makes the lane's next run from fresh statics: by a restore, or else by leaving it to a new worker.
[[noreturn]] void restart();

}  // namespace reweave::engine
