// Interposes spin locks and the locks of streams.
#include <pthread.h>

#include <cerrno>
#include <cstdio>

#include "engine/platform/real.h"
#include "engine/sync/plain_lock.h"

using namespace reweave::engine;

namespace {

void unlock_spin(const volatile void* lock) {
  REAL(pthread_spin_unlock)(static_cast<pthread_spinlock_t*>(const_cast<void*>(lock)));
}

void unlock_stream(const volatile void* stream) {
  REAL(funlockfile)(static_cast<FILE*>(const_cast<void*>(stream)));
}

}  // namespace

REWEAVE_INTERPOSER int pthread_spin_init(pthread_spinlock_t* lock, int shared) noexcept {
  if (current_task() != nullptr) forget_plain_lock(lock);
  return REAL(pthread_spin_init)(lock, shared);
}

REWEAVE_INTERPOSER int pthread_spin_lock(pthread_spinlock_t* lock) noexcept {
  if (Task* task = current_task()) take_plain_lock(*task, lock, Reentry::blocks, REWEAVE_CALLER);
  return REAL(pthread_spin_lock)(lock);
}

REWEAVE_INTERPOSER int pthread_spin_trylock(pthread_spinlock_t* lock) noexcept {
  Task* task = current_task();
  if (task != nullptr && !try_plain_lock(*task, lock, Reentry::blocks, REWEAVE_CALLER)) return EBUSY;
  const int result = REAL(pthread_spin_trylock)(lock);
  if (task != nullptr && result != 0)
    release_plain_lock(*task, lock, [](const volatile void*) {}, REWEAVE_CALLER);
  return result;
}

REWEAVE_INTERPOSER int pthread_spin_unlock(pthread_spinlock_t* lock) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_spin_unlock)(lock);
  release_plain_lock(*task, lock, unlock_spin, REWEAVE_CALLER);
  return 0;
}

// printf and the like take the real lock alone. They wait for it in a futex call, which is trapped.

REWEAVE_INTERPOSER void flockfile(FILE* stream) noexcept {
  if (Task* task = current_task()) take_plain_lock(*task, stream, Reentry::counts, REWEAVE_CALLER);
  REAL(flockfile)(stream);
}

REWEAVE_INTERPOSER int ftrylockfile(FILE* stream) noexcept {
  Task* task = current_task();
  if (task != nullptr && !try_plain_lock(*task, stream, Reentry::counts, REWEAVE_CALLER)) return EBUSY;
  const int result = REAL(ftrylockfile)(stream);
  if (task != nullptr && result != 0)
    release_plain_lock(*task, stream, [](const volatile void*) {}, REWEAVE_CALLER);
  return result;
}

REWEAVE_INTERPOSER void funlockfile(FILE* stream) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(funlockfile)(stream);
  release_plain_lock(*task, stream, unlock_stream, REWEAVE_CALLER);
}
