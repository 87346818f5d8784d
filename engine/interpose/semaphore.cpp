// Interposes sem_*.
#include <semaphore.h>

#include "engine/interpose/deadline.h"
#include "engine/platform/real.h"
#include "engine/sync/semaphore.h"

using namespace reweave;
using namespace reweave::engine;

REWEAVE_INTERPOSER int sem_init(sem_t* semaphore, int shared, unsigned value) noexcept {
  if (current_task() != nullptr) forget_semaphore(semaphore);
  return REAL(sem_init)(semaphore, shared, value);
}

REWEAVE_INTERPOSER int sem_wait(sem_t* semaphore) {
  Task* task = current_task();
  if (task == nullptr) return REAL(sem_wait)(semaphore);
  return with_errno(acquire_semaphore(*task, semaphore, REWEAVE_CALLER));
}

REWEAVE_INTERPOSER int sem_trywait(sem_t* semaphore) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(sem_trywait)(semaphore);
  return with_errno(try_acquire_semaphore(*task, semaphore, REWEAVE_CALLER));
}

REWEAVE_INTERPOSER int sem_timedwait(sem_t* semaphore, const timespec* time) {
  Task* task = current_task();
  if (task == nullptr) return REAL(sem_timedwait)(semaphore, time);
  const Code code = REWEAVE_CALLER;
  return with_errno(wait_until(CLOCK_REALTIME, time, [&](VirtualTime deadline) {
    return acquire_semaphore(*task, semaphore, code, deadline);
  }));
}

REWEAVE_INTERPOSER int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* time) {
  Task* task = current_task();
  if (task == nullptr) return REAL(sem_clockwait)(semaphore, clock, time);
  const Code code = REWEAVE_CALLER;
  return with_errno(wait_until(clock, time, [&](VirtualTime deadline) {
    return acquire_semaphore(*task, semaphore, code, deadline);
  }));
}

REWEAVE_INTERPOSER int sem_post(sem_t* semaphore) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(sem_post)(semaphore);
  return with_errno(release_semaphore(*task, semaphore, REWEAVE_CALLER));
}

REWEAVE_INTERPOSER int sem_getvalue(sem_t* semaphore, int* value) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(sem_getvalue)(semaphore, value);
  *value = semaphore_value(*task, semaphore, REWEAVE_CALLER);
  return 0;
}
