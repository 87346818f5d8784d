// exec, within a run.
//
// The process keeps the baton through the real exec, and brings the engine along in its environment. The
// engine starts in the new program just before `main`, finds the run in the lane's file, and takes up the
// task that made the call. Nothing in the run changes until then, so an exec that fails needs no undoing. A
// program that the engine cannot be loaded into leaves the run first, and is an external child from then on.
#pragma once

#include <optional>

#include "engine/core/process_table.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// execve and execveat. Returns nothing if the first process is a wrapper, or cannot stay in the run.
std::optional<long> execute_in_run(const Call& call);

/// In the new program, once the run's memory is mapped: takes over the Process, and the parts of the Worker.
void take_over_process();

/// Then makes the calling thread the task that called exec.
void finish_executing();

/// In the first process: the new program has ended before that.
void note_failed_load(ProcessEntry& process, int how, int status);

}  // namespace reweave::engine
