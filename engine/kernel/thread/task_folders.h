// /proc/self/task/ID. The kernel has no folder for a task, so that of the real thread stands in.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// For a call that has failed with ENOENT. If it names a task's folder, has `serve` make it again on the real
/// thread's.
long retry_in_task_folder(const Call& call, long (*serve)(const Call&));

}  // namespace reweave::engine
