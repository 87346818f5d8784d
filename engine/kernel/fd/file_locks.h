// Advisory locks on files, which may be held by another task or by another process.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// flock, and the commands of fcntl that can wait or can exclude another task.
long lock_file(const Call& call);

/// Closing a file may have released a lock.
void note_file_unlocked(Task& task);

}  // namespace reweave::engine
