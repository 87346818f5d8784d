// What the detector keeps for each task, and the happens-before order between tasks.
#pragma once

#include <cstdint>

#include "engine/core/task.h"
#include "engine/memory/call_stack.h"
#include "engine/memory/state.h"
#include "engine/memory/vector_clock.h"
#include "engine/spin/loop_watch.h"

namespace reweave::engine::memory {

struct Location;

struct TaskState {
  Epoch epoch = 0;
  /// Plain accesses that may still take the fast path. See access.h.
  std::int32_t fast_accesses = 0;
  /// A sum over its plain accesses so far, which tells work from waiting: see weight_of_access.
  std::uint64_t access_sum = 0;
  VectorClock clock;
  CallStack calls;
  Task* task = nullptr;
  Slot slot = 0;

  /// How many annotations have asked that its plain accesses, or its synchronisation, be ignored.
  std::int32_t ignores_accesses = 0;
  std::int32_t ignores_order = 0;
  bool is_in_allocator = false;  ///< See AllocatorCall.

  VectorClock fenced;         ///< Its clock at its last release fence.
  VectorClock relaxed_reads;  ///< What its relaxed loads have read from, which an acquire fence takes.
  VectorClock release_reads;  ///< What its release updates have read from: see atomic.cpp.
  std::uintptr_t pointer_from_failed_exchange = 0;  ///< See findings.cpp.
  Location* pending_location = nullptr;  ///< The object of the step that it has announced at a site.

  std::uint64_t access_sum_at_step = 0;  ///< `access_sum` at its last operation that could be a step.
  std::int32_t window_left = 0;  ///< Stands in for `fast_accesses` while no access may take that path.
  PollingWatch polling;
  LoopWatch loops;

  [[nodiscard]] bool knows(Epoch other) const { return other <= clock[owner_of(other).slot]; }

  /// Whether an acquire fence would let it know of `other`.
  [[nodiscard]] bool has_read_from(Epoch other) const { return other <= relaxed_reads[owner_of(other).slot]; }

  /// No later load of this task, or of one that comes after it, sees a value from before now.
  void see_all_stores() { clock.raise(kStoreSlot, detector_state().stores); }

  /// Order that is ignored is still real, so it bounds what loads may see.
  void acquire(const VectorClock& from) {
    if (ignores_order != 0) return see_all_stores();
    clock.join(from);
  }

  void release(VectorClock& into) {
    if (ignores_order != 0) return into.raise(kStoreSlot, detector_state().stores);
    into.join(clock);
    tick();
  }

  /// Begins a new epoch.
  void tick();

  /// What every task has done so far comes before what this one does next.
  void acquire_everything();
};

/// Null outside the bubble, and in a plain build.
[[gnu::always_inline]] inline TaskState* current_task_state() {
  const Task* task = current_task();
  return task != nullptr ? static_cast<TaskState*>(task->memory_state) : nullptr;
}

inline TaskState& state_of(const Task& task) { return *static_cast<TaskState*>(task.memory_state); }

/// `parent` may be null.
void add_task_state(Task& task, TaskState* parent);

/// Call just after the task's last release.
void remove_task_state(Task& task);

}  // namespace reweave::engine::memory
