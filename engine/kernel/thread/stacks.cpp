#include "engine/kernel/thread/stacks.h"

#include <cerrno>

#include "engine/platform/stack.h"

namespace reweave::engine {
namespace {

/// The kernel's SS_AUTODISARM and MINSIGSTKSZ.
constexpr int kAutoDisarm = static_cast<int>(1U << 31);
constexpr std::size_t kSmallestSignalStack = 2048;

/// More than any system call takes in the engine.
constexpr std::size_t kCallBytes = std::size_t{32} << 10;
/// A smaller stack has no room even for the frame of a trap.
constexpr std::size_t kSmallestUsable = std::size_t{8} << 10;

bool is_on_signal_stack(Task& task) {
  const ThreadState& state = thread_state(task);
  if (state.signal_stack.holds(stack_position())) return true;
  if (!second_stack(*task.fiber, false).holds(stack_position())) return false;
  return !state.given_stack.holds(state.left_stack_at);
}

}  // namespace

stack_t signal_stack_of(Task& task) {
  const StackRange stack = thread_state(task).signal_stack;
  if (stack.bytes == 0) return {.ss_flags = SS_DISABLE};
  return {reinterpret_cast<void*>(stack.low), is_on_signal_stack(task) ? SS_ONSTACK : 0, stack.bytes};
}

long set_signal_stack(const Call& call) {
  ThreadState& state = thread_state(call.task);
  const stack_t before = signal_stack_of(call.task);
  if (const auto* given = call.get<const stack_t*>(0)) {
    const int mode = given->ss_flags & ~kAutoDisarm;
    if (before.ss_flags == SS_ONSTACK && !state.signal_stack_disarms) return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK) return -EINVAL;
    if (mode != SS_DISABLE && given->ss_size < kSmallestSignalStack) return -ENOMEM;
    state.signal_stack = {};
    if (mode != SS_DISABLE)
      state.signal_stack = {reinterpret_cast<std::uintptr_t>(given->ss_sp), given->ss_size};
    state.signal_stack_disarms = mode != given->ss_flags;
  }
  if (auto* old = call.get<stack_t*>(1)) *old = before;
  return 0;
}

std::uintptr_t stack_for_handler(Task& task) {
  ThreadState& state = thread_state(task);
  if (state.signal_stack.bytes == 0 || is_on_signal_stack(task) || has_sanitized_fibers()) return 0;
  // The second stack may hold a call that the signal has interrupted, and the handler's calls would need it.
  if (second_stack(*task.fiber, false).holds(stack_position())) return 0;
  if (state.signal_stack.bytes >= kSmallestUsable) return state.signal_stack.top();
  state.left_stack_at = 0;
  return second_stack(*task.fiber, true).top();
}

std::uintptr_t stack_for_call(Task& task) {
  ThreadState& state = thread_state(task);
  for (const StackRange stack : {state.signal_stack, state.given_stack}) {
    if (!stack.holds(stack_position()) || stack_position() - stack.low > kCallBytes) continue;
    state.left_stack_at = stack_position();
    return second_stack(*task.fiber, true).top();
  }
  return 0;
}

}  // namespace reweave::engine
