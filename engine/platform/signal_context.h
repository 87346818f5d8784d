// The registers that the kernel saves for a signal handler. A change to them takes effect when it returns.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>

namespace reweave::engine {

inline std::uintptr_t instruction_pointer(const ucontext_t& context) {
  return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
}

inline std::uintptr_t stack_pointer(const ucontext_t& context) {
  return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RSP]);
}

inline void set_instruction_pointer(ucontext_t& context, std::uintptr_t address) {
  context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(address);
}

inline void set_stack_pointer(ucontext_t& context, std::uintptr_t address) {
  context.uc_mcontext.gregs[REG_RSP] = static_cast<greg_t>(address);
}

/// The signal mask that the return from the handler restores.
inline std::uint64_t& mask_in(ucontext_t& context) { return context.uc_sigmask.__val[0]; }

// For the handler of a trapped system call.
inline long system_call_number(const ucontext_t& context) { return context.uc_mcontext.gregs[REG_RAX]; }

inline std::array<long, 6> system_call_arguments(const ucontext_t& context) {
  const greg_t* registers = context.uc_mcontext.gregs;
  return {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
          registers[REG_R10], registers[REG_R8],  registers[REG_R9]};
}

inline void set_system_call_result(ucontext_t& context, long result) {
  context.uc_mcontext.gregs[REG_RAX] = result;
}

/// Moves to the call instruction that led to the present function, so that an unwinder can start there. The
/// function must not have built a frame.
void step_back_to_caller(ucontext_t& context);

/// Makes rt_sigreturn from within the engine, where it is not trapped. It is a signal action's restorer.
[[gnu::visibility("hidden")]] void return_from_signal() asm("__restore_rt");

/// The kernel's SA_RESTORER, which glibc's headers leave out.
inline constexpr std::uint64_t kHasRestorer = 0x04000000;

/// For a trapped rt_sigreturn: has it made again by return_from_signal, once the handler has returned.
void repeat_signal_return(ucontext_t& context);

/// Makes a trapped clone whose child has a stack of its own. That stack has none of the engine's frames, so
/// the child goes straight to where the trap came from, and only the parent returns.
long clone_and_resume(const ucontext_t& context);

/// As sigaltstack, which Linux refuses on the present signal stack. So the call is made from the top of the
/// new one. SS_AUTODISARM would allow it too, but leaves no signal stack during any handler, such as a
/// trap's.
void change_signal_stack(const stack_t& stack);

}  // namespace reweave::engine
