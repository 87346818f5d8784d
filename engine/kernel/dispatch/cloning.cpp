#include "engine/kernel/dispatch/cloning.h"

#include <sched.h>

#include <cerrno>

#include <sys/prctl.h>
#include "engine/core/ending.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"

#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/net/gateway.h"
#include "engine/kernel/process/children.h"
#include "engine/kernel/process/forking.h"
#include "engine/kernel/process/leak_check.h"
#include "engine/kernel/process/run_memory.h"
#include "engine/kernel/time/cycles.h"
#include "engine/platform/glibc.h"
#include "engine/platform/signal_context.h"

namespace reweave::engine {
namespace {

/// The child starts with the caller's own signal mask, and must not take itself for the task.
long share_memory(Task* task, ucontext_t& context) {
  const SignalSet mask = task != nullptr ? thread_state(*task).blocked : mask_in(context);
  SignalSet before = 0;
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
  this_task = nullptr;
  const long result = clone_and_resume(context);
  this_task = task;
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof mask);
  return result;
}

/// The tracer is no child of the program's, and is gone before any other task runs.
long start_leak_tracer(Task* task, ucontext_t& context) {
  gather_leak_roots();
  const long tracer = share_memory(task, context);
  if (tracer > 0 && task != nullptr) await_leak_tracer(*task, static_cast<pid_t>(tracer));
  return tracer;
}

/// glibc hides the end of its clone from unwinders.
void step_out_of_clone(ucontext_t& context) {
  if (is_in_clone(instruction_pointer(context))) step_back_to_caller(context);
}

/// Calls `action` with the context where an unwinder can follow it to the program's call.
void at_caller_of_clone(ucontext_t& context, auto action) {
  const std::uintptr_t code = instruction_pointer(context);
  const std::uintptr_t stack = stack_pointer(context);
  step_out_of_clone(context);
  action(reinterpret_cast<Code>(code));
  set_instruction_pointer(context, code);
  set_stack_pointer(context, stack);
}

long clone_into_run(Task& task, const CallWords& words, ucontext_t& context) {
  // glibc's fork holds the allocator's locks here, so its interposer makes the steps.
  const bool makes_steps = (words[0] & CLONE_CHILD_SETTID) == 0;
  if (makes_steps) at_caller_of_clone(context, [&](Code code) { perform(task, {Op::fork, nullptr, code}); });
  const long result = fork_into_run(task, words, stack_pointer(context));
  if (result == 0 && words[1] != 0) set_stack_pointer(context, words[1]);
  if (result <= 0 || !makes_steps) return result;
  at_caller_of_clone(context, [&](Code code) {
    await_vfork_child(task, static_cast<pid_t>(result), code);
    perform(task, {Op::spawn, nullptr, code});
  });
  return result;
}

long copy_memory(Task* task, CallWords words, ucontext_t& context) {
  const long stack = std::exchange(words[1], 0);
  const long result = pass_to_kernel(SYS_clone, words);
  if (result != 0) return result;
  if (task != nullptr && !is_preparation()) raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (stack != 0) set_stack_pointer(context, stack);
  if (task != nullptr) mask_in(context) = thread_state(*task).blocked;
  if (task != nullptr) gather_leak_roots();
  leave_bubble_in_child();
  return 0;
}

}  // namespace

long clone_from_trap(Task* task, long number, CallWords words, ucontext_t& context) {
  if (number == SYS_clone3) return -ENOSYS;  // glibc then uses clone.
  if (number != SYS_clone) words = {number == SYS_vfork ? CLONE_VM | CLONE_VFORK | SIGCHLD : SIGCHLD};
  if (starts_leak_tracer(words[0])) return start_leak_tracer(task, context);
  if (task != nullptr && can_fork_into_run(words[0])) return clone_into_run(*task, words, context);
  // A child on the parent's stack would overwrite the trap's frame.
  if (words[1] == 0) words[0] &= ~CLONE_VM;
  const bool is_thread = (words[0] & CLONE_THREAD) != 0;
  if (task != nullptr && is_thread) {
    step_out_of_clone(context);
    end_run_here(Ending::escaped, Topic::bare_thread);
  }
  if (task != nullptr && controls_children()) {
    if (!is_first_process())
      end_as_unmodelled("flags of clone that share more with the parent than vfork does");
    share_run();
  }
  // Whatever the child sends must wait until a task collects it.
  if (task != nullptr) hold_kernel_signals(~SignalSet{0});
  if (task != nullptr) prepare_sockets_for_child();
  if (task != nullptr) offer_input_to_child();
  long result = 0;
  {
    const RealCycleCounter real;
    result = (words[0] & CLONE_VM) != 0 ? share_memory(task, context) : copy_memory(task, words, context);
  }
  if (result <= 0 || task == nullptr) return result;
  if (controls_children()) add_external_process(static_cast<pid_t>(result));
  note_child(static_cast<pid_t>(result));
  return result;
}

}  // namespace reweave::engine
