// Interposes <threads.h>. glibc builds it on pthreads, but calls those directly. Sleeping and yielding are
// trapped.
#include <pthread.h>
#include <threads.h>

#include "engine/interpose/deadline.h"
#include "engine/interpose/thread.h"
#include "engine/platform/glibc_sync.h"
#include "engine/platform/real.h"
#include "engine/sync/condition.h"
#include "engine/sync/mutex.h"

using namespace reweave;
using namespace reweave::engine;

namespace {

int to_c11(int error) {
  switch (error) {
    case 0:
      return thrd_success;
    case EBUSY:
      return thrd_busy;
    case ETIMEDOUT:
      return thrd_timedout;
    case ENOMEM:
      return thrd_nomem;
    default:
      return thrd_error;
  }
}

pthread_mutex_t* native(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* native(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

}  // namespace

REWEAVE_INTERPOSER int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  // The result comes back in the same register, of which thrd_join keeps the lower half.
  const auto widened = reinterpret_cast<void* (*)(void*)>(reinterpret_cast<void (*)()>(routine));
  return to_c11(start_thread(thread, nullptr, widened, argument, REWEAVE_CALLER));
}

REWEAVE_INTERPOSER int thrd_join(thrd_t thread, int* result) {
  void* wide = nullptr;
  const int error = join_thread(thread, &wide, REWEAVE_CALLER);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<std::intptr_t>(wide));
  return to_c11(error);
}

REWEAVE_INTERPOSER int thrd_detach(thrd_t thread) { return to_c11(pthread_detach(thread)); }

REWEAVE_INTERPOSER void thrd_exit(int result) {
  pthread_exit(reinterpret_cast<void*>(std::intptr_t{result}));
}

REWEAVE_INTERPOSER int mtx_lock(mtx_t* mutex) {
  Task* task = current_task();
  return task == nullptr ? REAL(mtx_lock)(mutex) : to_c11(lock_mutex(*task, native(mutex), REWEAVE_CALLER));
}

REWEAVE_INTERPOSER int mtx_trylock(mtx_t* mutex) {
  Task* task = current_task();
  return task == nullptr ? REAL(mtx_trylock)(mutex)
                         : to_c11(try_lock_mutex(*task, native(mutex), REWEAVE_CALLER));
}

REWEAVE_INTERPOSER int mtx_timedlock(mtx_t* mutex, const timespec* time) {
  Task* task = current_task();
  if (task == nullptr) return REAL(mtx_timedlock)(mutex, time);
  const Code code = REWEAVE_CALLER;
  return to_c11(wait_until(CLOCK_REALTIME, time, [&](VirtualTime deadline) {
    return lock_mutex(*task, native(mutex), code, deadline);
  }));
}

REWEAVE_INTERPOSER int mtx_unlock(mtx_t* mutex) {
  Task* task = current_task();
  return task == nullptr ? REAL(mtx_unlock)(mutex)
                         : to_c11(unlock_mutex(*task, native(mutex), REWEAVE_CALLER));
}

REWEAVE_INTERPOSER void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(native(mutex)); }

REWEAVE_INTERPOSER int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  Task* task = current_task();
  if (task == nullptr) return REAL(cnd_wait)(condition, mutex);
  return to_c11(wait_on_condition(*task, native(condition), native(mutex), REWEAVE_CALLER));
}

REWEAVE_INTERPOSER int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* time) {
  Task* task = current_task();
  if (task == nullptr) return REAL(cnd_timedwait)(condition, mutex, time);
  const Code code = REWEAVE_CALLER;
  return to_c11(wait_until(CLOCK_REALTIME, time, [&](VirtualTime deadline) {
    return wait_on_condition(*task, native(condition), native(mutex), code, deadline);
  }));
}

REWEAVE_INTERPOSER int cnd_signal(cnd_t* condition) {
  Task* task = current_task();
  if (task == nullptr) return REAL(cnd_signal)(condition);
  notify_one(*task, native(condition), REWEAVE_CALLER);
  return thrd_success;
}

REWEAVE_INTERPOSER int cnd_broadcast(cnd_t* condition) {
  Task* task = current_task();
  if (task == nullptr) return REAL(cnd_broadcast)(condition);
  notify_all(*task, native(condition), REWEAVE_CALLER);
  return thrd_success;
}

REWEAVE_INTERPOSER void cnd_destroy(cnd_t* condition) { pthread_cond_destroy(native(condition)); }

REWEAVE_INTERPOSER void call_once(once_flag* flag, void (*routine)()) {
  pthread_once(as_pthread_once(flag), routine);
}

REWEAVE_INTERPOSER int tss_create(tss_t* key, tss_dtor_t destructor) {
  return to_c11(pthread_key_create(key, destructor));
}

REWEAVE_INTERPOSER void tss_delete(tss_t key) { pthread_key_delete(key); }
