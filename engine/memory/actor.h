// What the detector keeps for each task, and the happens-before order between tasks.
#pragma once

#include <cstdint>

#include "engine/base/containers.h"
#include "engine/core/task.h"
#include "engine/memory/call_stack.h"
#include "engine/memory/followed.h"
#include "engine/memory/loop_watch.h"
#include "engine/memory/vector_clock.h"

namespace reweave::engine::memory {

/// Tasks take epochs in blocks, so an epoch alone says whose it is.
inline constexpr Epoch kEpochsPerBlock = 64;

struct EpochOwner {
  Slot slot;
  TaskId task;
};
inline constinit LastingVector<EpochOwner> epoch_owners;

inline const EpochOwner& owner_of(Epoch epoch) { return epoch_owners[epoch / kEpochsPerBlock]; }

struct Actor {
  Epoch epoch = 0;
  /// Plain accesses that may still take the quick path. See access.cpp.
  std::int32_t quick_accesses = 0;
  /// A sum over its plain accesses so far, which tells work from waiting: see trail_of.
  std::uint64_t trail = 0;
  VectorClock clock;
  CallStack calls;
  Task* task = nullptr;
  Slot slot = 0;

  /// How many annotations have asked that its plain accesses, or its synchronisation, be ignored.
  std::int32_t ignores_accesses = 0;
  std::int32_t ignores_order = 0;

  VectorClock fenced;         ///< Its clock at its last release fence.
  VectorClock relaxed_reads;  ///< What its relaxed loads have read from, which an acquire fence takes.
  VectorClock relayed;        ///< What its release updates have read from: see atomic.cpp.
  FollowedPointers followed;

  std::uint64_t trail_at_step = 0;  ///< `trail` at its last operation that could be a step.
  std::int32_t window_left = 0;     ///< Stands in for `quick_accesses` while no access may take that path.
  StretchWatch stretch;
  LoopWatch loops;

  [[nodiscard]] bool knows(Epoch other) const { return other <= clock[owner_of(other).slot]; }

  /// Whether an acquire fence would let it know of `other`.
  [[nodiscard]] bool has_read_from(Epoch other) const { return other <= relaxed_reads[owner_of(other).slot]; }

  void acquire(const VectorClock& from) {
    if (ignores_order == 0) clock.join(from);
  }

  void release(VectorClock& into) {
    if (ignores_order != 0) return;
    into.join(clock);
    tick();
  }

  void tick();

  /// What every task has done so far comes before what this one does next.
  void acquire_everything();
};

/// Null outside the bubble, and in a plain build.
[[gnu::always_inline]] inline Actor* current_actor() {
  const Task* task = current_task();
  return task != nullptr ? static_cast<Actor*>(task->memory_state) : nullptr;
}

inline Actor& actor_of(const Task& task) { return *static_cast<Actor*>(task.memory_state); }

/// `parent` may be null.
void add_actor(Task& task, Actor* parent);

/// CallFrame just after the task's last release.
void remove_actor(Task& task);

void reset_actors();

}  // namespace reweave::engine::memory
