#include "engine/core/interrupt.h"

#include <pthread.h>

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/state.h"
#include "engine/platform/real.h"

namespace reweave::engine {

ThreadState& thread_state(Task& task) {
  if (task.system_state == nullptr) {
    auto& state = make_for_run<ThreadState>();
    state.blocked = worker.first_signal_mask;
    task.system_state = &state;
  }
  return *static_cast<ThreadState*>(task.system_state);
}

void inherit_thread_state(Task& parent, Task& child) {
  static_cast<InheritedState&>(thread_state(child)) = thread_state(parent);
}

Handled handle_interruptions(Task& task) {
  task.interrupted = false;
  return bubble().run_signal_handlers != nullptr ? bubble().run_signal_handlers(task) : Handled::nothing;
}

void unwind_task(Task& task, void* result) {
  const bool is_main = bubble().whole_program && task.id == TaskId::root;
  if (task.routine == nullptr && !is_main) {
    end_run_here(Ending::escaped, Topic::cannot_unwind_task);
  }
  task.result = result;
  if (task.system_state != nullptr) thread_state(task).cancel_enabled = false;
  REAL(pthread_exit)(result);  // It unwinds to the buffer that run_until_exit has registered.
  __builtin_unreachable();
}

void cancel_if_asked(Task& task) {
  if (thread_state(task).must_cancel()) unwind_task(task, PTHREAD_CANCELED);
}

bool abandon_step(Task& task) {
  // A task that is among a condition variable's waiters could join no other queue.
  if (task.queue != nullptr) return false;
  const Op op = task.pending.op;
  record_failed_attempt(task);
  const Handled handled = handle_interruptions(task);
  if (op == Op::join || op == Op::acquire) cancellation_point(task);
  const bool in_system_call = op >= Op::read && op <= Op::system_call;
  if (is_cancelled(task) && thread_state(task).cancel_anywhere && !in_system_call) {
    // The interposers of these calls are noexcept, as glibc declares them.
    end_run_here(Ending::escaped, Message(Topic::cancelled_asynchronously, name_of(op)));
  }
  task.woken = op == Op::acquire && handled == Handled::breaking ? Woken::interrupted : Woken::not_yet;
  return true;
}

}  // namespace reweave::engine
