// Read-write locks. These functions return 0 or an error's number, as their pthread namesakes do.
#pragma once

#include <pthread.h>

#include "engine/core/task.h"

namespace reweave::engine {

struct Process;

int lock_rwlock(Task& task, pthread_rwlock_t* native, Access access, Code code,
                VirtualTime deadline = kNever);
int try_lock_rwlock(Task& task, pthread_rwlock_t* native, Access access, Code code);
int unlock_rwlock(Task& task, pthread_rwlock_t* native, Code code);

/// In a forked child: the locks that were held at the fork stay held.
void inherit_rwlocks(const Process& parent, const Task& forker, const Task& child);

}  // namespace reweave::engine
