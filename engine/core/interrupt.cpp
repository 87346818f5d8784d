#include "engine/core/interrupt.h"

#include <pthread.h>

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/platform/fiber.h"
#include "engine/platform/unwinding.h"

namespace reweave::engine {
namespace {

void prepare_to_unwind(Task& task, void* result) {
  const bool is_main = task.fiber == &host_fiber();
  if (task.routine == nullptr && !is_main) {
    end_run_here(Ending::escaped, Topic::cannot_unwind_task);
  }
  task.result = result;
  if (task.system_state != nullptr) thread_state(task).cancel_enabled = false;
}

bool is_cancelled_anywhere(Task& task) { return is_cancelled(task) && thread_state(task).cancel_anywhere; }

/// The engine's frames for these steps hold state that only their destructors put right.
bool needs_clean_up(Op op) {
  return op == Op::settle || op == Op::enter_once || op == Op::leave_once ||
         (op >= Op::send && op <= Op::wait_for_group);
}

}  // namespace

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
  if (is_cancelled_anywhere(task)) {
    // Instrumentation gives handlers to functions that would have none, and could natively be unwound.
    if (needs_clean_up(task.pending.op) ||
        (lane().outcome.has(trait::kInstrumented) && caller_has_handlers()))
      end_run_here(Ending::escaped, Message(Topic::cancelled_asynchronously, name_of(task.pending.op)));
    prepare_to_unwind(task, PTHREAD_CANCELED);
    exit_thread_from_caller(PTHREAD_CANCELED);
  }
  return bubble().run_signal_handlers != nullptr ? bubble().run_signal_handlers(task) : Handled::nothing;
}

void unwind_task(Task& task, void* result) {
  prepare_to_unwind(task, result);
  exit_thread(result);
}

void cancel_if_asked(Task& task) {
  if (thread_state(task).must_cancel()) unwind_task(task, PTHREAD_CANCELED);
}

bool abandon_step(Task& task) {
  // A task that is among a condition variable's waiters could join no other queue.
  if (task.queue != nullptr) return false;
  const Op op = task.pending.op;
  const bool has_timeout = task.wait_mask != 0;
  record_failed_attempt(task);
  const Handled handled = handle_interruptions(task);
  if (op == Op::join || op == Op::acquire) cancellation_point(task);
  // Linux restarts a wait for a semaphore only if it has no timeout.
  const bool breaks = handled == Handled::breaking || (handled == Handled::restarting && has_timeout);
  task.woken = op == Op::acquire && breaks ? Woken::interrupted : Woken::not_yet;
  return true;
}

}  // namespace reweave::engine
