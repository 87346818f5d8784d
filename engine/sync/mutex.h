// Mutexes of every kind. glibc's own words are kept true, so a mutex means the same to a forked child or to a
// thread outside the bubble. These functions return 0 or an error's number, as their pthread namesakes do.
#pragma once

#include <pthread.h>

#include "engine/core/task.h"

namespace reweave::engine {

int lock_mutex(Task& task, pthread_mutex_t* native, Code code, VirtualTime deadline = kNever);
int try_lock_mutex(Task& task, pthread_mutex_t* native, Code code);

/// With `then_resume`, other tasks may run before this returns.
int unlock_mutex(Task& task, pthread_mutex_t* native, Code code, bool then_resume = true);

/// False if the mutex checks its owner, and that is not `task`.
bool may_unlock_mutex(Task& task, pthread_mutex_t* native);

int destroy_mutex(Task& task, pthread_mutex_t* native, Code code);

/// For a task whose process is ending or executing: the next to take each robust mutex that it holds in
/// shared memory is told of a dead owner.
void abandon_shared_mutexes(Task& task);

}  // namespace reweave::engine
