// Processes that tasks start. They run natively, outside the bubble, so waiting for one is external.
//
// While one runs, the bubble must neither settle, which would race the clock ahead of the child, nor miss its
// signals. Where that could happen, a task of the engine's waits for the children and passes their signals
// in.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "engine/system/call.h"

namespace reweave::engine {

void note_child(pid_t pid);

/// In this run.
std::uint32_t children_started();

/// Whether a child is known to be running that was not among the `first` to start.
bool has_children_since(std::uint32_t first);

/// wait4 and waitid.
long wait_for_child(const Call& call);

/// Has a task wait for the running children, if there are any and none does yet. Returns whether it started
/// one.
bool watch_children();

/// Posts the signals that have come from other processes, and SIGCHLD for each child that has ended.
void collect_outside_signals(Task& task);

}  // namespace reweave::engine
