#include "engine/memory/heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "engine/core/log.h"
#include "engine/memory/access.h"
#include "engine/memory/call_site.h"
#include "engine/memory/findings.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/real.h"

namespace reweave::engine::memory {
namespace {

// The oldest block leaves the quarantine when either limit is passed. A larger one would find older uses, and
// would slow every program that allocates much, whose blocks and cells then miss the processor's caches.
constexpr std::size_t kQuarantineBytes = std::size_t{4} << 20;
constexpr std::uint32_t kQuarantineBlocks = 1 << 14;

/// The pages of a larger block go back to the system when it is freed, so it counts as this much.
constexpr std::size_t kLargeBlock = std::size_t{256} << 10;

/// Up to this size, realloc always moves a block that it enlarges, which exposes pointers to the old one.
constexpr std::size_t kLargestMovedBlock = std::size_t{16} << 10;

}  // namespace

/// A ring of freed blocks. It outlasts the run, since the allocator must get them back.
struct Quarantine {
  Block* blocks = static_cast<Block*>(allocate_lasting(kQuarantineBlocks * sizeof(Block)));
  std::uint32_t oldest = 0;
  std::uint32_t count = 0;
  std::size_t bytes = 0;

  [[nodiscard]] Block& operator[](std::uint32_t age) const {
    return blocks[(oldest + age) % kQuarantineBlocks];
  }

  void push(const Block& block) {
    (*this)[count++] = block;
    bytes += std::min(block.size, kLargeBlock);
  }

  Block pop() {
    const Block block = (*this)[0];
    ++oldest;
    --count;
    bytes -= std::min(block.size, kLargeBlock);
    return block;
  }
};

struct DefaultAllocator {
  Allocator allocator{REAL(free), REAL(malloc_usable_size)};
  void* (*allocate)(std::size_t) = REAL(malloc);
  void* (*resize)(void*, std::size_t) = REAL(realloc);
};

/// For each granule of a page, the index in Allocations::kinds of the block that begins there. 0 is none.
using BlockStarts = std::array<std::uint32_t, kPage / kGranule>;

/// Only a detailed run keeps them.
struct Allocations {
  Allocations() { kinds.push({}); }

  /// Blocks of the same size, origin and task share an entry, whose `begin` is unused.
  Vector<Block> kinds;
  Map<std::uint32_t> kind_indices;
  Map<BlockStarts*> starts;  ///< By page.
  std::size_t largest = 0;
};

namespace {

Allocations& allocations() { return *(*this_process().detected_memory).allocations; }
Quarantine& freed_blocks() { return *detector_cache().quarantine; }

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

std::uint32_t* find_block_start(std::uintptr_t address) {
  BlockStarts* const* table = allocations().starts.find(address / kPage);
  return table != nullptr ? &(**table)[address % kPage / kGranule] : nullptr;
}

void keep_allocation(TaskState& self, std::uintptr_t address, std::size_t size, CallFrame call) {
  if (!detector_state().keeps_allocations) return;
  const Block block{0, size, self.calls.origin(call), self.task->id};
  std::uint32_t& kind =
      allocations().kind_indices[fold(fold(fold(1, size), raw(block.origin)), raw(block.task))];
  if (kind == 0) {
    kind = allocations().kinds.size();
    allocations().kinds.push(block);
  }
  if (BlockStarts*& table = allocations().starts[address / kPage]; table == nullptr)
    table = new (pool().take<BlockStarts>()) BlockStarts{};
  *find_block_start(address) = kind;
  allocations().largest = std::max(allocations().largest, size);
}

/// The allocator has the block back.
void forget_block(std::uintptr_t address, std::size_t size) {
  forget_range(address, size);
  if (!detector_state().keeps_allocations) return;
  if (std::uint32_t* kind = find_block_start(address)) *kind = 0;
}

void give_back(const Block& block) { block.release(reinterpret_cast<void*>(block.begin)); }

/// Other tasks may run meanwhile, since an allocator may take a lock.
void give_back_oldest(TaskState& self) {
  const Block oldest = freed_blocks().pop();
  forget_block(oldest.begin, oldest.size);
  const AllocatorCall inside(self);
  give_back(oldest);
}

void put_in_quarantine(TaskState& self, const Allocator& allocator, void* pointer, std::size_t size,
                       CallFrame call) {
  const std::uintptr_t address = address_of(pointer);
  Quarantine& quarantine = freed_blocks();
  mark_freed(address, size);
  quarantine.push({address, size,
                   detector_state().keeps_allocations ? self.calls.origin(call) : OriginId::none,
                   self.task->id, allocator.release});
  if (size > kLargeBlock) {
    const std::uintptr_t first_page = (address | (kPage - 1)) + 1;
    raw_syscall(SYS_madvise, first_page, (address + size - first_page) / kPage * kPage, MADV_DONTNEED);
  }
  while (quarantine.count == kQuarantineBlocks || quarantine.bytes > kQuarantineBytes) give_back_oldest(self);
}

}  // namespace

const Allocator& default_allocator() { return (*detector_cache().default_allocator).allocator; }

std::size_t check_release(TaskState& self, const Allocator& allocator, void* pointer, CallFrame call) {
  const std::uintptr_t address = address_of(pointer);
  const Code code = instrumented_site(self, call);
  if (code != nullptr) step_if_racy(self, Op::free, address, kGranule, code);
  if (peek_cell(address).is_freed()) report_double_free(self, address, self.calls.origin(call));
  const std::size_t size = address % kGranule == 0 ? allocator.usable_size(pointer) : 0;
  if (size > kMaxShadowedBytes) return 0;
  // The accesses of code without hooks are not checked.
  if (code != nullptr) check_free(self, address, size, self.calls.origin(code));
  return size;
}

void* note_allocated(TaskState& self, void* pointer, std::size_t size, CallFrame call) {
  if (pointer == nullptr) return nullptr;
  // A thread outside the bubble, or the engine, may have freed it.
  forget_range(address_of(pointer), size);
  keep_allocation(self, address_of(pointer), size, call);
  return pointer;
}

void free_block(TaskState& self, const Allocator& allocator, void* pointer, CallFrame call) {
  const int error = errno;
  if (const std::size_t size = check_release(self, allocator, pointer, call); size != 0) {
    put_in_quarantine(self, allocator, pointer, size, call);
  } else {
    const AllocatorCall inside(self);
    allocator.release(pointer);
  }
  errno = error;
}

void* resize_block(TaskState& self, void* pointer, std::size_t size, CallFrame call) {
  const std::size_t old_size = check_release(self, default_allocator(), pointer, call);
  const bool moves = size > old_size && old_size != 0 && old_size <= kLargestMovedBlock;
  void* const resized = [&] {
    const AllocatorCall inside(self);
    const DefaultAllocator& real = *detector_cache().default_allocator;
    return moves ? real.allocate(size) : real.resize(pointer, size);
  }();
  if (!moves) return note_resized(self, pointer, old_size, resized, size, call);
  if (note_allocated(self, resized, size, call) == nullptr) return nullptr;
  std::memcpy(resized, pointer, old_size);
  put_in_quarantine(self, default_allocator(), pointer, old_size, call);
  return resized;
}

void* note_resized(TaskState& self, void* pointer, std::size_t old_size, void* resized, std::size_t size,
                   CallFrame call) {
  const std::uintptr_t address = address_of(pointer);
  if (pointer == nullptr || address_of(resized) != address) {
    if (resized != nullptr || size == 0) forget_block(address, old_size);
    return note_allocated(self, resized, size, call);
  }
  const std::size_t kept = (std::min(size, old_size) + kGranule - 1) / kGranule * kGranule;
  if (const std::size_t most = std::max(size, old_size); most > kept)
    forget_range(address + kept, most - kept);
  keep_allocation(self, address, size, call);
  return resized;
}

void give_back_freed_blocks(TaskState& self) {
  while (freed_blocks().count != 0) give_back_oldest(self);
}

std::optional<Block> block_at(std::uintptr_t address) {
  const std::uintptr_t start = address - address % kGranule;
  for (std::size_t back = 0; back <= std::min(allocations().largest, start); back += kGranule) {
    const std::uint32_t* kind = find_block_start(start - back);
    if (kind == nullptr || *kind == 0) continue;
    Block block = allocations().kinds[*kind];
    block.begin = start - back;
    if (address - block.begin < block.size) return block;
  }
  return std::nullopt;
}

const Block* quarantined_at(std::uintptr_t address) {
  const Quarantine& quarantine = freed_blocks();
  for (std::uint32_t age = 0; age < quarantine.count; ++age) {
    if (address - quarantine[age].begin < quarantine[age].size) return &quarantine[age];
  }
  return nullptr;
}

void empty_quarantine() {
  Quarantine& quarantine = freed_blocks();
  while (quarantine.count != 0) {
    const Block block = quarantine.pop();
    unmark_freed_pages(block.begin, block.size);
    give_back(block);
  }
  quarantine.oldest = 0;
}

}  // namespace reweave::engine::memory
