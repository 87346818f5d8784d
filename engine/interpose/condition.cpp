// Interposes pthread_cond_*.
#include <pthread.h>

#include "engine/interpose/deadline.h"
#include "engine/platform/real.h"
#include "engine/sync/condition.h"

using namespace reweave;
using namespace reweave::engine;

REWEAVE_INTERPOSER int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_cond_wait)(condition, mutex);
  return wait_on_condition(*task, condition, mutex, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                              const timespec* time) {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_cond_timedwait)(condition, mutex, time);
  const Code code = REWEAVE_CALLER;
  return wait_until(CLOCK_REALTIME, time, [&](VirtualTime deadline) {
    return wait_on_condition(*task, condition, mutex, code, deadline);
  });
}

REWEAVE_INTERPOSER int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                              clockid_t clock, const timespec* time) {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_cond_clockwait)(condition, mutex, clock, time);
  const Code code = REWEAVE_CALLER;
  return wait_until(clock, time, [&](VirtualTime deadline) {
    return wait_on_condition(*task, condition, mutex, code, deadline);
  });
}

REWEAVE_INTERPOSER int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  Task* task = current_task();
  if (task == nullptr) {
    check_notify_from_outside(condition);
    return REAL(pthread_cond_signal)(condition);
  }
  notify_one(*task, condition, REWEAVE_CALLER);
  return 0;
}

REWEAVE_INTERPOSER int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  Task* task = current_task();
  if (task == nullptr) {
    check_notify_from_outside(condition);
    return REAL(pthread_cond_broadcast)(condition);
  }
  notify_all(*task, condition, REWEAVE_CALLER);
  return 0;
}

REWEAVE_INTERPOSER int pthread_cond_destroy(pthread_cond_t* condition) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_cond_destroy)(condition);
  return destroy_condition(*task, condition, REWEAVE_CALLER);
}
