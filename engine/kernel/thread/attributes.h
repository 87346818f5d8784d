// A pthread_attr_t, as pthread_create reads it and pthread_getattr_np fills it in.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <optional>

#include "engine/core/interrupt.h"

namespace reweave::engine {

struct ThreadAttributes {
  std::size_t stack_bytes = 0;  ///< 0 for the default.
  bool is_detached = false;
  /// None if the thread starts with no more than it inherits.
  std::optional<ThreadState> state;
};

/// `given` may be null. Returns 0, or the error that pthread_create gives.
int read_attributes(Task& parent, const pthread_attr_t* given, ThreadAttributes& wanted);

/// Corrects what glibc has said of a task's thread.
void describe_thread(Task& task, pthread_attr_t& attributes);

}  // namespace reweave::engine
