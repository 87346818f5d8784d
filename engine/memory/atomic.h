// Atomic operations as steps, and the order that they make under the rules of C++ ([atomics.order] and
// [atomics.fences]). weak_memory.h says which values they may see.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/memory/store.h"
#include "engine/memory/task_state.h"
#include "engine/memory/weak_memory.h"

namespace reweave::engine::memory {

struct Atomic {
  Op op;
  std::uintptr_t address;
  std::size_t size;
  Code code;
};

/// What an operation read and left.
struct Effect {
  Value before;
  Value after;
  bool reads;
  bool writes;
  MemoryOrder order;
  Store* stale = nullptr;  ///< The older store that it followed, if any. Real memory is then unchanged.
};

/// The switch point. `is_idle` says that with the value `seen`, the operation would change nothing. Returns
/// whether a step was made.
bool before_atomic(TaskState& self, const Atomic& atomic, bool is_idle, std::uint64_t seen);

/// After a step: the older store that the operation is to follow, or null for the one in real memory, whose
/// value is `present`.
Store* choose_stale(TaskState& self, const Atomic& atomic, Value present, const Intent& intent);

/// After a step: whether a weak compare-exchange that has found what it expected is to fail all the same.
bool fails_spuriously(TaskState& self, const Atomic& atomic, Value expected);

void after_atomic(TaskState& self, const Atomic& atomic, const Effect& effect);

/// The switch point, and then order_by_fence.
void fence(TaskState& self, MemoryOrder order, Code code);
void order_by_fence(TaskState& self, MemoryOrder order);

/// Code without hooks is about to store, with release order, into the guard of a static variable.
void release_guard(TaskState& self, std::uintptr_t guard);

}  // namespace reweave::engine::memory
