// malloc carves new blocks from its "top" chunk, which ends at the program break. This uses that chunk up and
// moves the break. malloc then starts a new top chunk beyond the gap, as it does after any foreign sbrk.
#include "engine/platform/heap_shift.h"

#include <malloc.h>
#include <unistd.h>

#include <cstdint>

#include "engine/protocol/ids.h"

extern "C" void* __libc_malloc(std::size_t bytes);
extern "C" void __libc_free(void* block);

namespace reweave::engine {
namespace {

/// A chunk has this much before its block. Less than kLeastChunkBytes cannot be left of the top chunk.
constexpr std::size_t kChunkHeaderBytes = 16;
constexpr std::size_t kLeastChunkBytes = 32;

/// Returns the address of a new chunk of this size, a multiple of 16.
std::uintptr_t take_chunk(std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(__libc_malloc(bytes - kChunkHeaderBytes)) - kChunkHeaderBytes;
}

}  // namespace

void shift_heap(std::size_t bytes) {
  const std::size_t top_bytes = mallinfo2().keepcost;
  if (top_bytes < kLayoutPageBytes) return;
  const std::uintptr_t old_top = take_chunk(top_bytes - kLeastChunkBytes);
  sbrk(static_cast<std::intptr_t>(bytes));
  // Too large for the caches of freed blocks, so it comes from the new top chunk and goes back there.
  const std::uintptr_t new_top = take_chunk(4 * kLayoutPageBytes);
  __libc_free(reinterpret_cast<void*>(new_top + kChunkHeaderBytes));
  take_chunk(4 * kLayoutPageBytes + (old_top - new_top) % kLayoutPageBytes);
}

}  // namespace reweave::engine
