// The stacks of fibers.
//
// A stack ends where the thread's would, so that a program overflows it as it does natively. But the engine's
// frames lie on it too. So there is a reserve below each stack, which is not mapped. On a fault there, the
// frames are measured: if the program's own would have fitted, the stack grows and the task goes on.
//
//   guard | reserve | frames | thread-locals, control block
//         ^ stack_low        ^ stack_high                  ^ stack_end
//                   ^ stack_limit
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstddef>
#include <cstdint>

#include "engine/platform/fiber.h"

namespace reweave::engine {

inline constexpr std::size_t kStackReserveBytes = std::size_t{128} << 10;

/// Maps whole pages above a reserve and a guard, and above every earlier stack. Returns the lowest address,
/// or 0 if the system refuses.
std::uintptr_t map_stack(std::size_t bytes);

/// Unmaps what lies below the fiber's limit.
void shrink_stack(Fiber& fiber);

/// For the handler of SIGSEGV. Returns true if the stack has grown for the engine, and `context` can resume.
bool grow_stack_for_engine(const siginfo_t& fault, ucontext_t& context);

struct StackRange {
  std::uintptr_t low = 0;
  std::size_t bytes = 0;

  [[nodiscard]] std::uintptr_t top() const { return low + bytes; }
  [[nodiscard]] bool holds(std::uintptr_t address) const { return address - low < bytes; }
};

/// The part of a fiber's stack that can be read. For the host, that is the part that has been used.
StackRange mapped_stack(const Fiber& fiber);

/// A second stack, for the engine's frames while the fiber is on a small one that the program has supplied.
/// Empty if the system refuses, or if `make` is false and there is none yet.
StackRange second_stack(Fiber& fiber, bool make);

[[gnu::always_inline]] inline std::uintptr_t stack_position() {
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
}

/// Calls `function` on another stack. Unwinders follow it back.
[[gnu::visibility("hidden")]] void call_on_stack(void* argument, void (*function)(void*),
                                                 std::uintptr_t top) asm("reweave_call_on_stack");

template <class Action>
void run_on_stack(std::uintptr_t top, Action action) {
  call_on_stack(&action, [](void* data) { (*static_cast<Action*>(data))(); }, top);
}

}  // namespace reweave::engine
