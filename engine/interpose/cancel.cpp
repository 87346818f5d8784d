// Interposes pthread_exit and cancellation. glibc does the unwinding, with its destructors and clean-up
// handlers.
#include <pthread.h>

#include <cerrno>

#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/spin.h"
#include "engine/interpose/thread.h"
#include "engine/platform/real.h"

using namespace reweave;
using namespace reweave::engine;

REWEAVE_INTERPOSER void pthread_exit(void* result) {
  if (Task* task = current_task()) unwind_task(*task, result);
  REAL(pthread_exit)(result);
  __builtin_unreachable();
}

REWEAVE_INTERPOSER int pthread_cancel(pthread_t thread) {
  Task* target = task_in_same_bubble(thread);
  if (target == nullptr) return REAL(pthread_cancel)(thread);
  Task& task = *current_task();
  const TaskId id = target->id;
  add_trait(trait::kUnmodelledOrder);
  perform(task, {Op::cancel, &target->object, REWEAVE_CALLER});
  if (target->finished || target->id != id) return 0;
  ThreadState& state = thread_state(*target);
  state.cancel_requested = true;
  if (target == &task) {
    if (state.cancel_anywhere) cancellation_point(task);
    return 0;
  }
  if (state.cancel_enabled) interrupt(*target);
  resume(task, REWEAVE_CALLER);
  return 0;
}

REWEAVE_INTERPOSER void pthread_testcancel() {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_testcancel)();
  // A loop that computes and tests has no other switch point.
  cancellation_point(*task);
  spin(*task, Op::yield, REWEAVE_CALLER);
  cancellation_point(*task);
}

REWEAVE_INTERPOSER int pthread_setcancelstate(int wanted, int* old) {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_setcancelstate)(wanted, old);
  if (wanted != PTHREAD_CANCEL_ENABLE && wanted != PTHREAD_CANCEL_DISABLE) return EINVAL;
  ThreadState& state = thread_state(*task);
  if (old != nullptr) *old = state.cancel_enabled ? PTHREAD_CANCEL_ENABLE : PTHREAD_CANCEL_DISABLE;
  state.cancel_enabled = wanted == PTHREAD_CANCEL_ENABLE;
  if (state.cancel_anywhere) cancellation_point(*task);
  return 0;
}

REWEAVE_INTERPOSER int pthread_setcanceltype(int wanted, int* old) {
  Task* task = current_task();
  if (task == nullptr) return REAL(pthread_setcanceltype)(wanted, old);
  if (wanted != PTHREAD_CANCEL_DEFERRED && wanted != PTHREAD_CANCEL_ASYNCHRONOUS) return EINVAL;
  ThreadState& state = thread_state(*task);
  if (old != nullptr) *old = state.cancel_anywhere ? PTHREAD_CANCEL_ASYNCHRONOUS : PTHREAD_CANCEL_DEFERRED;
  state.cancel_anywhere = wanted == PTHREAD_CANCEL_ASYNCHRONOUS;
  if (state.cancel_anywhere) cancellation_point(*task);
  return 0;
}
