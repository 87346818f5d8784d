// Bytes of memory that steps operate on, or that tasks synchronise through: an atomic, a variable that has
// raced, or an address that annotations name. A location lasts until its memory is freed.
#pragma once

#include <cstdint>

#include "engine/core/object.h"
#include "engine/memory/shadow.h"
#include "engine/memory/store.h"
#include "engine/memory/task_state.h"
#include "engine/protocol/site.h"

namespace reweave::engine::memory {

struct Location : Object {
  Location* next = nullptr;  ///< In the same granule.
  Record bytes = 0;
  /// What real memory holds. For an annotated location, only its `released` counts.
  Store latest;
  VectorClock read_released;  ///< For an annotated lock: what its readers released.
  SiteName plain_store{};     ///< The last watched plain store to it, if `plain_store_epoch` is not 0.
  Epoch plain_store_epoch = 0;
  std::uint32_t older_stores = 0;   ///< How many `latest` leads to.
  std::uint32_t pending_steps = 0;  ///< Tasks that have announced an operation on it.
  std::uint8_t size = 0;            ///< Of the last atomic operation.
  bool has_value = false;           ///< Only atomic operations are known to have written it since then.
  bool is_atomic = false;           ///< Something that is surely an atomic operation has used it.
  bool is_annotated = false;
  bool is_final = false;  ///< The guard of a static variable that has been initialised.
};

/// The location of `size` bytes, cut at the end of their first granule. The memory must not be freed.
Location& location_at(std::uintptr_t address, std::size_t size);

/// What annotations mean by `address`, which need not be memory at all. Null if it is freed memory.
Location* annotated_location(std::uintptr_t address);

/// Gives the location an ID in the trace, if it has none yet.
Location& as_object(Location& location);

/// Calls `action` for each location that shares a byte with `location`, itself included.
template <class Action>
void for_each_overlap(const Location& location, Action action) {
  for (Location* other = peek_cell(location.address).overflow()->locations; other != nullptr;
       other = other->next) {
    if ((other->bytes & location.bytes) != 0) action(*other);
  }
}

struct MemoryStep {
  Op op;
  std::uintptr_t address;
  std::size_t size;
  Code code;
  bool is_idle = false;    ///< As things stand, it will change nothing.
  std::uint64_t seen = 0;  ///< If so, a digest of what it will read.
};

/// The switch point before an operation on memory that is not freed, though it may be afterwards. Returns
/// whether a step was made: a task that spins skips most.
bool step_on_memory(TaskState& self, const MemoryStep& step);

/// Records that the task's last step conflicts with steps on each location that it overlaps, other than
/// `own`.
void declare_overlaps(Task& task, const MemoryStep& step, const Location* own);

/// The memory of this list of locations is gone.
void drop_locations(Location* first);

}  // namespace reweave::engine::memory
