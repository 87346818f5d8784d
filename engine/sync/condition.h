// Condition variables. These functions return 0 or an error's number, as their pthread namesakes do.
#pragma once

#include <pthread.h>

#include "engine/core/task.h"

namespace reweave::engine {

int wait_on_condition(Task& task, pthread_cond_t* native, pthread_mutex_t* mutex, Code code,
                      VirtualTime deadline = kNever);
void notify_one(Task& task, pthread_cond_t* native, Code code);
void notify_all(Task& task, pthread_cond_t* native, Code code);

/// For a thread that is not a task. Its notification could not reach a task, whose wait counts as durable, so
/// this aborts if one is waiting.
void check_notify_from_outside(pthread_cond_t* native);

/// Like glibc's, it waits until no task is waiting.
int destroy_condition(Task& task, pthread_cond_t* native, Code code);

}  // namespace reweave::engine
