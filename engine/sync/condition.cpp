#include "engine/sync/condition.h"

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "engine/core/ending.h"
#include "engine/core/interrupt.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/platform/glibc_sync.h"
#include "engine/platform/real.h"
#include "engine/sync/mutex.h"
#include "engine/sync/waiters.h"

namespace reweave::engine {
namespace {

struct Condition : Object {
  static constexpr ObjectKind kKind = ObjectKind::condition;
  TaskQueue waiters;
  Gate unused;
};

/// Without PTHREAD_PROCESS_SHARED, a notify does not reach another process.
Condition& condition_of(pthread_cond_t* native) {
  return is_shared_between_processes(worker.glibc, native) ? object_at<Condition>(native)
                                                           : private_object_at<Condition>(native);
}

Condition& operate(Task& task, Op op, pthread_cond_t* native, Code code) {
  perform(task, {op, &condition_of(native), code});
  note_use(task, native);
  if (is_destroyed(worker.glibc, native)) {
    fail(Topic::condition_destroyed, native);
  }
  // Any waiters in other processes.
  if (op != Op::wait && is_shared_between_processes(worker.glibc, native)) {
    const Uncontrolled uncontrolled;
    REAL(pthread_cond_broadcast)(native);
  }
  return *static_cast<Condition*>(task.pending.object);
}

}  // namespace

int wait_on_condition(Task& task, pthread_cond_t* native, pthread_mutex_t* mutex, Code code,
                      VirtualTime deadline) {
  if (!may_unlock_mutex(task, mutex)) return EPERM;
  cancellation_point(task);
  if (is_shared_between_processes(worker.glibc, native)) escape_if_shared(native, "condition variable");
  Condition& condition = operate(task, Op::wait, native, code);
  // Clean-up handlers expect the mutex to be held, so even an asynchronous cancellation waits for that.
  const bool cancels_anywhere =
      task.system_state != nullptr && std::exchange(thread_state(task).cancel_anywhere, false);
  task.wait_mask = ~0U;
  condition.waiters.push(task);
  set_gate(condition.unused, false);
  unlock_mutex(task, mutex, code, false);

  Woken woken = Woken::by_task;
  if (task.queue == nullptr) {
    task.expired = deadline <= now();  // Tells a strategy whether the wait needed its notify.
    perform(task, {Op::wake_up, &condition, code});
  } else {
    // A signal ends the wait as a spurious wakeup would. Taking the mutex again runs its handler.
    woken = is_cancelled(task) ? Woken::interrupted
                               : park_interruptibly(task, {Op::wake_up, &condition, code},
                                                    {.deadline = deadline, .may_be_spurious = true});
  }
  if (task.queue != nullptr) {
    condition.waiters.remove(task);
    set_gate(condition.unused, condition.waiters.empty());
  }
  const int result = lock_mutex(task, mutex, code);
  if (cancels_anywhere) thread_state(task).cancel_anywhere = true;
  if (woken == Woken::interrupted || cancels_anywhere) cancellation_point(task);
  return result == 0 && woken == Woken::by_timeout ? ETIMEDOUT : result;
}

void notify_one(Task& task, pthread_cond_t* native, Code code) {
  Condition& condition = operate(task, Op::notify_one, native, code);
  if (Task* waiter = take_waiter(task, condition.waiters)) wake(*waiter);
  set_gate(condition.unused, condition.waiters.empty());
  resume(task, code);
}

void notify_all(Task& task, pthread_cond_t* native, Code code) {
  Condition& condition = operate(task, Op::notify_all, native, code);
  while (Task* waiter = condition.waiters.front()) {
    condition.waiters.remove(*waiter);
    wake(*waiter);
  }
  set_gate(condition.unused, true);
  resume(task, code);
}

void check_notify_from_outside(pthread_cond_t* native) {
  if (!worker.has_outside_threads) return;
  Condition* condition = find_object<Condition>(native);
  if (condition == nullptr || condition->waiters.empty()) return;
  std::fputs("reweave: a condition variable that a task waits on was notified from outside the bubble\n",
             stderr);
  std::abort();
}

int destroy_condition(Task& task, pthread_cond_t* native, Code code) {
  Condition& condition = condition_of(native);
  pass(task, condition.unused, {Op::destroy, &condition, code});
  forget_object<Condition>(native);
  return REAL(pthread_cond_destroy)(native);
}

}  // namespace reweave::engine
