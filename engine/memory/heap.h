// The program's heap, as the detector sees it.
//
// A freed block is not given back to the allocator at once. It waits in a quarantine, marked in the shadow,
// so that a use of it is seen and its address is not handed out again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

/// A block, with who allocated or freed it, and where.
struct Block {
  std::uintptr_t begin;
  std::size_t size;
  OriginId origin;
  TaskId task;
};

/// `pointer` may be null. Returns it.
void* note_allocated(TaskState& self, void* pointer, std::size_t size, CallFrame call);

/// These stand for the allocator's functions. `pointer` is not null.
void free_block(TaskState& self, void* pointer, CallFrame call);
void* resize_block(TaskState& self, void* pointer, std::size_t size, CallFrame call);

/// The allocation that `address` is or was last in. Empty if unknown, as it is unless the run is detailed.
std::optional<Block> block_at(std::uintptr_t address);

/// The freeing of the block that `address` is in. Null if it is not in the quarantine.
const Block* quarantined_at(std::uintptr_t address);

/// Gives back what the last run left in the quarantine. Call before reset_shadow.
void empty_quarantine();

}  // namespace reweave::engine::memory
