// Interposes pthread_barrier_*.
#include "engine/sync/barrier.h"

#include <pthread.h>

#include "engine/platform/real.h"

using namespace reweave::engine;

REWEAVE_INTERPOSER int pthread_barrier_init(pthread_barrier_t* barrier,
                                            const pthread_barrierattr_t* attributes,
                                            unsigned count) noexcept {
  if (current_task() != nullptr) forget_barrier(barrier);
  return REAL(pthread_barrier_init)(barrier, attributes, count);
}

REWEAVE_INTERPOSER int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_barrier_wait)(barrier);
  return arrive_at_barrier(*task, barrier, REWEAVE_CALLER) ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}
