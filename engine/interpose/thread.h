// What the interposers of threads share.
#pragma once

#include <pthread.h>

#include "engine/core/lifecycle.h"
#include "engine/platform/unwinding.h"

namespace reweave::engine {

/// Null unless both the caller and `thread` are tasks.
inline Task* task_in_same_bubble(pthread_t thread) {
  return current_task() != nullptr ? task_of(thread) : nullptr;
}

/// Calls `body`, and returns true. If the task calls pthread_exit or is cancelled, glibc unwinds it as far as
/// here, and this returns false.
template <class Body>
bool run_until_exit(Task& task, Body /*body*/) {
  return run_until_thread_exit([](void* own) { Body()(*static_cast<Task*>(own)); }, &task);
}

/// For a task's thread that has ended in a child process. The process exits with its last thread.
[[noreturn]] void end_thread_in_child(Task& task);

/// pthread_create and pthread_join, for a caller at `code`.
int start_thread(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*), void* argument,
                 Code code);
int join_thread(pthread_t thread, void** result, Code code);

}  // namespace reweave::engine
