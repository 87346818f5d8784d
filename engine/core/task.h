// A task: one thread of the program, running on a fiber.
#pragma once

#include <array>
#include <cstdint>

#include "engine/core/clock.h"
#include "engine/core/object.h"
#include "engine/platform/trap_selector.h"
#include "engine/protocol/event.h"

namespace reweave::engine {

struct Fiber;
struct ProcessEntry;
struct Task;
class Outside;

/// The return address of the program's call. Take it in the exported function itself.
using Code = const void*;
#define REWEAVE_CALLER __builtin_return_address(0)

struct Operation {
  Op op{};
  Object* object = nullptr;
  Code code = nullptr;
};

/// Tasks in order of arrival. A task is in at most one queue, through Task::previous and Task::next.
class TaskQueue {
 public:
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::uint32_t size() const { return size_; }
  [[nodiscard]] Task* front() const { return front_; }
  inline void push(Task& task);
  inline void remove(Task& task);

 private:
  Task* front_ = nullptr;
  Task* back_ = nullptr;
  std::uint32_t size_ = 0;
};

/// A condition that enables all the operations waiting on it at once, such as "this mutex is free".
struct Gate {
  bool open = true;
  /// These compete whenever the gate is open. Their number is bounded, so that a step's cost is too.
  TaskQueue admitted;
  TaskQueue overflow;

  [[nodiscard]] bool has_waiters() const { return !admitted.empty(); }
};

/// Why a parked task goes on.
enum class Woken : std::uint8_t { not_yet, by_task, by_timeout, spuriously, by_outside, interrupted };

struct ExitHandler;

struct Task {
  static constexpr std::uint32_t kNowhere = 0xffffffff;

  TaskId id{};
  /// What the task does when it is next chosen. While it runs, what it last did.
  Operation pending;
  std::uint64_t operands = 0;  ///< A hash of them, if `pending` is an atomic update or a compare-exchange.
  std::uintptr_t stack_pointer = 0;  ///< Where `pending` was announced.

  // The scheduler's.
  SiteId site{};                  ///< Of `pending`.
  std::uint32_t short_label = 0;  ///< The short_form of `pending`'s events, if they have one.
  std::uint32_t ready_index = kNowhere;
  std::uint32_t spurious_index = kNowhere;
  std::uint8_t image = 0;  ///< Of its process.
  bool yielding = false;   ///< `pending` gives way, so a switch from it is no preemption.
  bool parked = false;
  bool finished = false;
  bool expired = false;
  bool interrupted = false;    ///< See interrupt.h.
  bool interruptible = false;  ///< While it is parked.
  Woken woken = Woken::not_yet;
  std::uint8_t transitions = 0;  ///< Blocks and wakes recorded for `pending`.
  Gate* gate = nullptr;
  TaskQueue* queue = nullptr;
  Task* previous = nullptr;
  Task* next = nullptr;
  Fiber* fiber = nullptr;
  ProcessEntry* process = nullptr;  ///< Null until the run has a table of processes.
  std::uintptr_t stack_top = 0;     ///< Of `fiber`, for other processes to read.
  std::uint64_t last_step = 0;

  // Spinning: see spin.h.
  std::uint64_t spin_round = 0;
  std::uint32_t spins = 0;
  std::uint32_t free_spins = 0;
  std::uint32_t misses = 0;
  std::uint32_t clock_reads = 0;
  bool resting = false;
  bool may_be_working = false;  ///< While it rests.

  Outside* outside = nullptr;
  Timer timeout;
  /// Its readings of the clock, while there were other tasks, that were no part of a timed wait.
  std::uint64_t free_readings = 0;
  bool has_timed_wait = false;  ///< Since its last reading.
  StackId stack{};              ///< Of `pending`, in a detailed run.
  std::uint32_t mutexes_held = 0;
  std::uint32_t wait_mask = 0;  ///< For the primitive that the task is queued on.

  TaskName name{};
  ChildCounts children;
  Object object;  ///< What `join` operates on.
  Gate done{.open = false};
  bool detached = false;
  bool joined = false;
  void (*entry)(Task&) = nullptr;
  void* (*routine)(void*) = nullptr;  ///< These three are for `entry` to use.
  void* argument = nullptr;
  void* result = nullptr;
  ExitHandler* exit_handlers = nullptr;
  std::uint64_t step_with_value = 0;  ///< The last whose atomic has had its value recorded.
  Code exit_call = nullptr;  ///< Set while it runs the static destructors. See kernel/thread/exiting.h.

  // Each is null at first, and belongs to that part of the engine.
  void* memory_state = nullptr;
  void* system_state = nullptr;
  void* library_state = nullptr;

  [[nodiscard]] bool ready() const { return ready_index != kNowhere; }
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local Task* this_task = nullptr;

/// The task that is calling, or null outside the bubble: an interposer then calls the real function.
inline Task* current_task() { return this_task; }

/// While one lives, the calling task's calls go to the real functions and make no step.
class Uncontrolled {
 public:
  Uncontrolled()
      : task_(std::exchange(this_task, nullptr)),
        trapped_(task_ != nullptr && traps_system_calls && system_call_watcher == nullptr) {
    if (trapped_) traps_system_calls = false;
  }
  ~Uncontrolled() {
    this_task = task_;
    if (trapped_) traps_system_calls = true;
  }
  Uncontrolled(const Uncontrolled&) = delete;
  Uncontrolled& operator=(const Uncontrolled&) = delete;

 private:
  Task* task_;
  bool trapped_;
};

void TaskQueue::push(Task& task) {
  task.queue = this;
  task.previous = back_;
  task.next = nullptr;
  (back_ != nullptr ? back_->next : front_) = &task;
  back_ = &task;
  ++size_;
}

void TaskQueue::remove(Task& task) {
  (task.previous != nullptr ? task.previous->next : front_) = task.next;
  (task.next != nullptr ? task.next->previous : back_) = task.previous;
  task.queue = nullptr;
  --size_;
}

}  // namespace reweave::engine
