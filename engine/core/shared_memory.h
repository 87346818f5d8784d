// The program's shared mappings. A primitive in one is known by its file and offset, since each process may
// have it at another address.
#pragma once

#include <cstddef>
#include <cstdint>

namespace reweave::engine {

struct Object;

struct SharedMapping {
  std::uintptr_t begin;
  std::size_t size;
  std::uint64_t file;  ///< Any number that tells it from the run's other files and anonymous mappings.
  std::uint64_t offset;
  bool is_foreign = false;  ///< It has a name, and the run has not asked to create it.
};

void note_shared_memory(const SharedMapping& mapping);

/// Call when these addresses are unmapped, or mapped anew.
void forget_shared_memory(std::uintptr_t address, std::size_t size);

/// Null unless a task of this process has mapped `address` as shared.
const SharedMapping* find_shared_memory(const volatile void* address);

inline bool is_shared_memory(const volatile void* address) { return find_shared_memory(address) != nullptr; }

/// Whether it is shared memory that a process outside the run may change. Once a run has children of its own,
/// they are taken to be all that it shares with, unless the memory is foreign.
bool is_shared_with_outside(const volatile void* address);

/// Where the run keeps the object of this `type` at `address`. Null unless that is shared memory.
Object** find_shared_slot(const volatile void* address, std::uint64_t type);

}  // namespace reweave::engine
