// Interposes pthread_mutex_*.
#include <pthread.h>

#include "engine/interpose/deadline.h"
#include "engine/platform/real.h"
#include "engine/sync/mutex.h"

using namespace reweave;
using namespace reweave::engine;

namespace {

/// glibc looks at the time only if it has to wait.
int lock_until(Task& task, pthread_mutex_t* mutex, clockid_t clock, const timespec& time, Code code) {
  const bool valid = has_valid_nanoseconds(time);
  const timespec usable = valid ? time : timespec{};
  const int result = wait_until(
      clock, &usable, [&](VirtualTime deadline) { return lock_mutex(task, mutex, code, deadline); });
  return result == ETIMEDOUT && !valid ? EINVAL : result;
}

}  // namespace

REWEAVE_INTERPOSER int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_mutex_lock)(mutex);
  return lock_mutex(*task, mutex, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_mutex_trylock)(mutex);
  return try_lock_mutex(*task, mutex, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_mutex_timedlock)(mutex, time);
  return lock_until(*task, mutex, CLOCK_REALTIME, *time, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                                               const timespec* time) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_mutex_clocklock)(mutex, clock, time);
  return lock_until(*task, mutex, clock, *time, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_mutex_unlock)(mutex);
  return unlock_mutex(*task, mutex, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_mutex_destroy(pthread_mutex_t* mutex) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_mutex_destroy)(mutex);
  return destroy_mutex(*task, mutex, REWEAVE_CALLER);
}
