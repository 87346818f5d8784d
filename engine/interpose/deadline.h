// What the timed forms of the blocking calls have in common.
#pragma once

#include <cerrno>
#include <ctime>

#include "engine/core/clock.h"

namespace reweave::engine {

/// Calls `wait` with the deadline. All clocks read the same in a bubble.
template <class Wait>
int wait_until(clockid_t clock, const timespec* time, Wait wait) {
  if ((clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) || !has_valid_nanoseconds(*time)) return EINVAL;
  return wait(deadline_at(*time));
}

/// For the calls that report an error through errno.
inline int with_errno(int error) {
  if (error == 0) return 0;
  errno = error;
  return -1;
}

}  // namespace reweave::engine
