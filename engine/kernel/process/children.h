// Child processes that cannot be part of the run. They run natively, outside the bubble, so waiting for one
// is external.
//
// While one runs, the bubble must neither settle, which would race the clock ahead of the child, nor miss its
// signals. Where that could happen, a task of the engine's waits for the children and passes their signals
// in.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// At the start of a run that has Settings::has_peers.
void note_peers();
void note_child(pid_t pid);

/// wait4 and waitid.
long wait_for_child(const Call& call);

/// Has a task wait for the running children, if there are any and none does yet. Returns whether it started
/// one.
bool watch_children();

/// Posts the signals that have come from other processes, and SIGCHLD for each child that has ended.
void collect_outside_signals(Task& task);

/// At the end of a run.
void remark_on_children();

}  // namespace reweave::engine
