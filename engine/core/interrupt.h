// What can cut a task's wait short: a signal, or pthread_cancel.
//
// Either sets Task::interrupted. A task that is chosen with that flag set gives up the step, looks at what
// has come, and announces its operation again. So handlers run on the task that they are for, wherever it
// waits.
#pragma once

#include <array>
#include <cstdint>

#include <optional>
#include "engine/core/scheduler.h"
#include "engine/platform/stack.h"

namespace reweave::engine {

/// Signal N is bit N - 1, as for the kernel.
using SignalSet = std::uint64_t;

constexpr SignalSet signal_bit(int signal) { return SignalSet{1} << (signal - 1); }

/// What a new thread takes over from its parent.
struct InheritedState {
  SignalSet blocked = 0;
  std::array<char, 16> name{};              ///< Empty stands for the process's.
  const std::uint64_t* affinity = nullptr;  ///< Null stands for all CPUs.
  int policy = 0;
  int priority = 0;
  std::optional<int> niceness;  ///< For these two, none stands for the real thread's.
  std::optional<int> io_priority;
};

/// What the kernel and glibc keep for each real thread. Most tasks never need one.
struct ThreadState : InheritedState {
  SignalSet awaited = 0;             ///< While it is in sigwait.
  StackRange given_stack;            ///< From pthread_attr_setstack.
  StackRange signal_stack;           ///< From sigaltstack.
  std::uintptr_t left_stack_at = 0;  ///< Where it was when it last went to its fiber's second stack.
  std::size_t guard_bytes = 4096;
  bool signal_stack_disarms = false;
  bool cancel_requested = false;
  bool cancel_enabled = true;
  bool cancel_anywhere = false;  ///< PTHREAD_CANCEL_ASYNCHRONOUS

  [[nodiscard]] bool must_cancel() const { return cancel_requested && cancel_enabled; }
};

ThreadState& thread_state(Task& task);

void inherit_thread_state(Task& parent, Task& child);

/// How a call goes on after an interruption, from the mildest.
enum class Handled : std::uint8_t {
  nothing,     ///< No handler ran.
  restarting,  ///< All that ran have SA_RESTART.
  breaking,
};

/// park(), which also ends with Woken::interrupted. The caller then leaves its queues and calls the next
/// function.
inline Woken park_interruptibly(Task& task, const Operation& operation, const Wait& wait = {}) {
  if (task.interrupted) [[unlikely]]
    return Woken::interrupted;
  task.interruptible = true;
  const Woken woken = park(task, operation, wait);
  task.interruptible = false;
  return woken;
}

/// Clears Task::interrupted, and runs the signal handlers that are due. Unwinds the task if it has been
/// cancelled asynchronously.
Handled handle_interruptions(Task& task);

/// Whether cancellation_point would unwind the task.
inline bool is_cancelled(Task& task) {
  return task.system_state != nullptr && thread_state(task).must_cancel();
}

/// Unwinds the calling task, as pthread_exit does.
[[noreturn]] void unwind_task(Task& task, void* result);

void cancel_if_asked(Task& task);

/// Unwinds the task if it has been cancelled.
inline void cancellation_point(Task& task) {
  if (task.system_state != nullptr) [[unlikely]]
    cancel_if_asked(task);
}

/// For the scheduler: the task was chosen for `task.pending` while interrupted. Returns false if the step
/// stands. Otherwise the step has failed, and `task.woken` is Woken::interrupted if it is not to be tried
/// again.
bool abandon_step(Task& task);

}  // namespace reweave::engine
