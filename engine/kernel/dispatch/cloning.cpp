#include "engine/kernel/dispatch/cloning.h"

#include <sched.h>

#include <cerrno>

#include "engine/core/ending.h"
#include "engine/core/lifecycle.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/net/gateway.h"
#include "engine/kernel/process/children.h"
#include "engine/kernel/time/cycles.h"
#include "engine/platform/real.h"

/// Makes clone with the registers of a trap. The child has a stack of its own, with none of the engine's
/// frames, so it jumps to where the trap came from. That address waits in a vector register, which the child
/// inherits.
[[gnu::visibility("hidden")]] long clone_and_jump(const greg_t* registers) asm("reweave_clone_and_jump");
static_assert(REG_R8 == 0 && REG_R10 == 2 && REG_R12 == 4 && REG_RDI == 8 && REG_RDX == 12 && REG_RIP == 16);
asm(R"(
  .text
  .globl reweave_clone_and_jump
  .hidden reweave_clone_and_jump
  .type reweave_clone_and_jump, @function
reweave_clone_and_jump:
  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15
  mov %rdi, %rax
  mov 0(%rax), %r8;   mov 8(%rax), %r9;   mov 16(%rax), %r10
  mov 32(%rax), %r12; mov 40(%rax), %r13; mov 48(%rax), %r14; mov 56(%rax), %r15
  mov 64(%rax), %rdi; mov 72(%rax), %rsi; mov 80(%rax), %rbp; mov 88(%rax), %rbx; mov 96(%rax), %rdx
  movq 128(%rax), %xmm15
  mov $56, %eax
  syscall
  test %rax, %rax
  jnz 1f
  movq %xmm15, %rcx
  jmp *%rcx
1:
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx
  ret
  .size reweave_clone_and_jump, . - reweave_clone_and_jump
)");

namespace reweave::engine {
namespace {

/// The child starts with the caller's own signal mask, and must not take itself for the task.
long share_memory(Task* task, ucontext_t& context) {
  const SignalSet mask = task != nullptr ? thread_state(*task).blocked : mask_in(context);
  SignalSet before = 0;
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
  this_task = nullptr;
  const long result = clone_and_jump(context.uc_mcontext.gregs);
  this_task = task;
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof mask);
  return result;
}

/// glibc hides the end of its clone from unwinders. The caller's address is on top of the stack there.
void step_out_of_clone(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  constexpr std::uintptr_t kLength = 128;
  if (static_cast<std::uintptr_t>(registers[REG_RIP]) - reinterpret_cast<std::uintptr_t>(REAL(clone)) >
      kLength)
    return;
  registers[REG_RIP] = *reinterpret_cast<greg_t*>(registers[REG_RSP]) - 1;
  registers[REG_RSP] += sizeof(greg_t);
}

long copy_memory(Task* task, CallWords words, ucontext_t& context) {
  const long stack = std::exchange(words[1], 0);
  const long result = pass_to_kernel(SYS_clone, words);
  if (result != 0) return result;
  if (stack != 0) context.uc_mcontext.gregs[REG_RSP] = stack;
  if (task != nullptr) mask_in(context) = thread_state(*task).blocked;
  leave_bubble_in_child();
  return 0;
}

}  // namespace

long clone_from_trap(Task* task, long number, CallWords words, ucontext_t& context) {
  if (number == SYS_clone3) return -ENOSYS;  // glibc then uses clone.
  if (number != SYS_clone) words = {number == SYS_vfork ? CLONE_VFORK | SIGCHLD : SIGCHLD};
  // A child on the parent's stack would overwrite the trap's frame.
  if (words[1] == 0) words[0] &= ~CLONE_VM;
  const bool is_thread = (words[0] & CLONE_THREAD) != 0;
  if (task != nullptr && is_thread) {
    step_out_of_clone(context);
    end_run_here(Ending::escaped, Topic::bare_thread);
  }
  // Whatever the child sends must wait until a task collects it.
  if (task != nullptr) hold_kernel_signals(~SignalSet{0});
  if (task != nullptr) open_gateways();
  if (task != nullptr) offer_input_to_child();
  long result = 0;
  {
    const RealCycleCounter real;
    result = (words[0] & CLONE_VM) != 0 ? share_memory(task, context) : copy_memory(task, words, context);
  }
  if (result > 0 && task != nullptr) note_child(static_cast<pid_t>(result));
  return result;
}

}  // namespace reweave::engine
