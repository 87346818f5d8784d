// What the interposers of threads share.
#pragma once

#include <pthread.h>

#include "engine/core/lifecycle.h"

namespace reweave::engine {

/// Null unless both the caller and `thread` are tasks.
inline Task* task_in_same_bubble(pthread_t thread) {
  return current_task() != nullptr ? task_of(thread) : nullptr;
}

/// Calls `body`, and returns true. If the task calls pthread_exit or is cancelled, glibc unwinds it as far as
/// here, and this returns false.
bool run_until_exit(Task& task, void (*body)(Task&));

/// pthread_create and pthread_join, for a caller at `code`.
int start_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*), void* argument,
                 Code code);
int join_thread(pthread_t thread, void** result, Code code);

}  // namespace reweave::engine
