// The end of a child process. It ends itself, even when it is killed, so that the run's state stays whole.
#pragma once

#include "engine/core/process_table.h"

namespace reweave::engine {

// `how` is CLD_EXITED or CLD_KILLED, and `status` the exit status or the signal.

/// In the child, from one of its tasks.
[[noreturn]] void exit_child(int how, int status);

/// In the child, from run_in.
void end_child(int how, int status);

/// In any process, for a child whose real descriptors are closed.
void note_process_ended(ProcessEntry& child, int how, int status);

/// In the child, before its memory goes: what it has to leave behind for the other processes.
void release_address_space();

/// For a child that has no more part in the run: ends its tasks, lets go of its descriptors, and finds its
/// children another parent.
void release_process(ProcessEntry& child, ProcessState next_state);

}  // namespace reweave::engine
