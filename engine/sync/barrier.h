// pthread barriers. The count is read from glibc's bytes, which are otherwise left as they were initialised.
#pragma once

#include <pthread.h>

#include "engine/core/task.h"

namespace reweave::engine {

/// Returns true for the task that completes the round.
bool arrive_at_barrier(Task& task, pthread_barrier_t* native, Code code);

/// Call when one is initialised.
void forget_barrier(pthread_barrier_t* native);

}  // namespace reweave::engine
