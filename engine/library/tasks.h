// What the library's own files need of tasks and of the body's end.
#pragma once

#include <memory>

#include "engine/core/task.h"
#include "reweave/detail/job.h"

namespace reweave::engine {

using Job = std::unique_ptr<reweave_job, detail::DestroyJob>;

/// Never call it within a try block: an exception of the program's must find no handler in the engine.
inline void run_job(const Job& job) { job->run(job.get()); }

/// Runs `job` in a child of `task`, or in a detached thread if that is null. A switch point follows.
void start_job(Task* task, Job job, Code code);

/// For the root, once the body has returned: cancels its context, runs the cleanups and drops the functions
/// that are still waiting for their time.
void finish_body();

void drop_callbacks();

}  // namespace reweave::engine
