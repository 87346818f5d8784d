#include "engine/platform/signal_context.h"

#include <sys/syscall.h>

// Unwinders and debuggers know a signal's frame by these exact bytes and this name, provided that the byte
// before them belongs to no function.
asm(R"(
  .text
  .p2align 4
  nop
  .globl __restore_rt
  .hidden __restore_rt
  .type __restore_rt, @function
__restore_rt:
  movq $15, %rax
  syscall
  .size __restore_rt, . - __restore_rt
)");

/// The address at which the child resumes waits in a vector register, which the child inherits.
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

void step_back_to_caller(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  registers[REG_RIP] = *reinterpret_cast<greg_t*>(registers[REG_RSP]) - 1;
  registers[REG_RSP] += sizeof(greg_t);
}

void repeat_signal_return(ucontext_t& context) {
  context.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(return_from_signal);
}

long clone_and_resume(const ucontext_t& context) { return clone_and_jump(context.uc_mcontext.gregs); }

void change_signal_stack(const stack_t& stack) {
  auto top = reinterpret_cast<std::uintptr_t>(stack.ss_sp) + stack.ss_size;
  long result = SYS_sigaltstack;
  asm volatile("xchg %%rsp, %1; syscall; xchg %%rsp, %1"
               : "+a"(result), "+d"(top)
               : "D"(&stack), "S"(0)
               : "rcx", "r11", "memory");
}

}  // namespace reweave::engine
