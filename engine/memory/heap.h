// The program's heap, as the detector sees it.
//
// A freed block is not given back to the allocator at once. It waits in a quarantine, marked in the shadow,
// so that a use of it is seen and its address is not handed out again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

/// What the detector asks of an allocator.
struct Allocator {
  void (*release)(void*);
  std::size_t (*usable_size)(void*);
};

/// The one that malloc leads to. The first call must not come from a hook.
const Allocator& default_allocator();

/// While one lives, the task is inside an allocator. The locks and atomics there are no part of what the
/// program may rely on, so they order nothing.
class AllocatorCall {
 public:
  explicit AllocatorCall(TaskState& self)
      : self_(self), was_inside_(std::exchange(self.is_in_allocator, true)) {
    ++self_.ignores_order;
  }
  ~AllocatorCall() {
    --self_.ignores_order;
    self_.is_in_allocator = was_inside_;
  }
  AllocatorCall(const AllocatorCall&) = delete;
  AllocatorCall& operator=(const AllocatorCall&) = delete;

 private:
  TaskState& self_;
  bool was_inside_;
};

/// A block, with who allocated or freed it, and where.
struct Block {
  std::uintptr_t begin;
  std::size_t size;
  OriginId origin;
  TaskId task;
  void (*release)(void*) = nullptr;  ///< For one in the quarantine.
};

/// `pointer` may be null. Returns it.
void* note_allocated(TaskState& self, void* pointer, std::size_t size, CallFrame call);

/// These stand for the allocator's functions. `pointer` is not null.
void free_block(TaskState& self, const Allocator& allocator, void* pointer, CallFrame call);
void* resize_block(TaskState& self, void* pointer, std::size_t size, CallFrame call);

/// Makes the checks that come before a block is given up. Returns its size, or 0 if it is no block, which the
/// allocator is left to complain of.
std::size_t check_release(TaskState& self, const Allocator& allocator, void* pointer, CallFrame call);

/// An allocator has resized `pointer`, which may be null, and returned `resized`. Returns that.
void* note_resized(TaskState& self, void* pointer, std::size_t old_size, void* resized, std::size_t size,
                   CallFrame call);

/// Empties the quarantine in the middle of a run.
void give_back_freed_blocks(TaskState& self);

/// The allocation that `address` is or was last in. Empty if unknown, as it is unless the run is detailed.
std::optional<Block> block_at(std::uintptr_t address);

/// The freeing of the block that `address` is in. Null if it is not in the quarantine.
const Block* quarantined_at(std::uintptr_t address);

/// Gives back what the last run left in the quarantine. Call before reset_shadow.
void empty_quarantine();

}  // namespace reweave::engine::memory
