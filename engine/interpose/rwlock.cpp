// Interposes pthread_rwlock_*.
#include <pthread.h>

#include "engine/interpose/deadline.h"
#include "engine/platform/real.h"
#include "engine/sync/rwlock.h"

using namespace reweave;
using namespace reweave::engine;

REWEAVE_INTERPOSER int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_rwlock_rdlock)(lock);
  return lock_rwlock(*task, lock, Access::read, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_rwlock_tryrdlock)(lock);
  return try_lock_rwlock(*task, lock, Access::read, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_rwlock_timedrdlock(pthread_rwlock_t* lock, const timespec* time) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_rwlock_timedrdlock)(lock, time);
  const Code code = REWEAVE_CALLER;
  return wait_until(CLOCK_REALTIME, time, [&](VirtualTime deadline) {
    return lock_rwlock(*task, lock, Access::read, code, deadline);
  });
}

REWEAVE_INTERPOSER int pthread_rwlock_clockrdlock(pthread_rwlock_t* lock, clockid_t clock,
                                                  const timespec* time) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_rwlock_clockrdlock)(lock, clock, time);
  const Code code = REWEAVE_CALLER;
  return wait_until(clock, time, [&](VirtualTime deadline) {
    return lock_rwlock(*task, lock, Access::read, code, deadline);
  });
}

REWEAVE_INTERPOSER int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_rwlock_wrlock)(lock);
  return lock_rwlock(*task, lock, Access::write, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_rwlock_trywrlock(pthread_rwlock_t* lock) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_rwlock_trywrlock)(lock);
  return try_lock_rwlock(*task, lock, Access::write, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_rwlock_timedwrlock(pthread_rwlock_t* lock, const timespec* time) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_rwlock_timedwrlock)(lock, time);
  const Code code = REWEAVE_CALLER;
  return wait_until(CLOCK_REALTIME, time, [&](VirtualTime deadline) {
    return lock_rwlock(*task, lock, Access::write, code, deadline);
  });
}

REWEAVE_INTERPOSER int pthread_rwlock_clockwrlock(pthread_rwlock_t* lock, clockid_t clock,
                                                  const timespec* time) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_rwlock_clockwrlock)(lock, clock, time);
  const Code code = REWEAVE_CALLER;
  return wait_until(clock, time, [&](VirtualTime deadline) {
    return lock_rwlock(*task, lock, Access::write, code, deadline);
  });
}

REWEAVE_INTERPOSER int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_rwlock_unlock)(lock);
  return unlock_rwlock(*task, lock, REWEAVE_CALLER);
}
