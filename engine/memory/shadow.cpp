#include "engine/memory/shadow.h"

#include <sys/mman.h>

#include "engine/base/containers.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/memory/location.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine::memory {
namespace {

constexpr std::uint32_t kMaxChunks = kMaxShadowedBytes / kPage;
constexpr std::uint32_t kSharedChunks = 2;

/// Huge pages make a large run much faster, and a small one much slower. They start after this many chunks.
constexpr std::uint32_t kChunksOnSmallPages = 256;

/// A byte for each region says whether any of its pages has had a chunk.
constexpr std::uintptr_t kRegion = std::uintptr_t{1} << 18;
constexpr std::uintptr_t kRegions = kPages * kPage / kRegion;
constexpr std::uintptr_t kRegionsAddress = kChunksAddress + kMaxChunks * sizeof(Chunk);

/// Many tasks may read the same bytes without order. These limits bound the time and memory that takes.
constexpr std::uint32_t kMaxOverflowRecords = 64;
constexpr std::size_t kMaxRecordsInOverflows = std::size_t{2} << 20;

constexpr Cell kFreedCell{{0, 0, 0, Cell::kFreed}};

ChunkTable& chunks() { return detector_cache().chunks; }

bool& region_is_used(std::uintptr_t address) {
  return reinterpret_cast<bool*>(kRegionsAddress)[address / kRegion % kRegions];
}

Chunk& cells_of(ChunkId chunk) { return reinterpret_cast<Chunk*>(kChunksAddress)[raw(chunk)]; }

std::span<Cell> cells_of(ChunkId chunk, std::uintptr_t begin, std::uintptr_t end) {
  return {&cell_in(chunk, begin), &cell_in(chunk, end - 1) + 1};
}

void map_shadow() {
  if (raw_syscall(SYS_mmap, kPageTableAddress, kRegionsAddress + kRegions - kPageTableAddress,
                  PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE,
                  -1, 0) < 0) {
    refuse(Topic::no_shadow_memory);
  }
}

void drop_overflow(Overflow& overflow) {
  drop_locations(overflow.locations);
  detector_state().records_in_overflows -= overflow.capacity;
  pool().give_back(overflow.records, overflow.capacity);
  pool().give_back(&overflow);
}

void fill(std::span<Cell> cells, const Cell& value) {
  for (Cell& cell : cells) {
    if (Overflow* overflow = cell.overflow()) [[unlikely]]
      drop_overflow(*overflow);
    cell = value;
  }
}

/// Sets a range within one page to what a shared chunk holds.
void set_range(std::uintptr_t begin, std::uintptr_t end, ChunkId shared, const Cell& value) {
  ChunkId& chunk = chunk_of(begin);
  if (chunk == shared) return;
  if (end - begin < kPage)
    return fill(cells_of(chunk > ChunkId::freed ? chunk : own_chunk(begin), begin, end), value);
  if (chunk > ChunkId::freed) {
    for (const Cell& cell : cells_of(chunk)) {
      if (Overflow* overflow = cell.overflow()) drop_overflow(*overflow);
    }
    chunks().free.push(chunk);
  }
  if (shared == ChunkId::freed && !std::exchange(chunks().freed_chunk_is_filled, true))
    cells_of(shared).fill(value);
  region_is_used(begin) = true;
  chunk = shared;
}

ChunkId take_chunk() {
  if (!chunks().free.empty()) return chunks().free.pop();
  if (chunks().pages.size() == kMaxChunks) refuse(Topic::too_much_memory);
  const ChunkId chunk{chunks().pages.size()};
  chunks().pages.push(0);
  if (raw(chunk) == kChunksOnSmallPages) {
    raw_syscall(SYS_madvise, &cells_of(chunk), (kMaxChunks - raw(chunk)) * sizeof(Chunk), MADV_HUGEPAGE);
  }
  return chunk;
}

void note_eviction() {
  if (std::exchange(detector_state().has_evicted_record, true)) return;
  add_note(NoteKind::remark, Topic::accesses_dropped);
}

}  // namespace

Overflow& Cell::make_overflow() {
  if (Overflow* existing = overflow()) return *existing;
  Overflow& made = *new (pool().take<Overflow>()) Overflow;
  const Record link = ((reinterpret_cast<std::uintptr_t>(&made) - kArenaAddress) / 16 << 32) | kEpochBits;
  if (const Record displaced = std::exchange(words.back(), link); displaced != 0) {
    const auto vacant = std::ranges::find(words, Record{0});
    if (vacant != words.end()) {
      *vacant = displaced;
    } else {
      add_to_overflow(displaced);
    }
  }
  return made;
}

void Cell::add_to_overflow(Record record) {
  const Overflow* existing = overflow();
  if (detector_state().records_in_overflows >= kMaxRecordsInOverflows ||
      (existing != nullptr && existing->capacity == kMaxOverflowRecords)) {
    note_eviction();
    // A write conflicts with more than a read does, so it is the better one to keep.
    const auto end = words.end() - 1;
    const auto read = std::find_if(words.begin(), end, [](Record old) { return (old & kWrites) == 0; });
    *(read != end ? read : end - 1) = record;
    return;
  }
  Overflow& extra = make_overflow();
  if (const auto vacant = std::ranges::find(extra.more(), Record{0}); vacant != extra.more().end()) {
    *vacant = record;
    return;
  }
  const std::uint32_t capacity = std::max(extra.capacity * 2, 2U);
  auto* larger = pool().take<Record>(capacity);
  for (std::uint32_t at = 0; at < capacity; ++at) larger[at] = at < extra.capacity ? extra.records[at] : 0;
  larger[extra.capacity] = record;
  pool().give_back(extra.records, extra.capacity);
  detector_state().records_in_overflows += capacity - extra.capacity;
  extra.records = larger;
  extra.capacity = capacity;
}

ChunkId own_chunk(std::uintptr_t address) {
  const ChunkId chunk = take_chunk();
  if (chunk_of(address) == ChunkId::freed) {
    cells_of(chunk).fill(kFreedCell);
  } else if (raw(chunk) < chunks().ever_used) {
    cells_of(chunk).fill({});
  }
  chunks().ever_used = std::max(chunks().ever_used, raw(chunk) + 1);
  chunks().pages[raw(chunk)] = address;
  region_is_used(address) = true;
  return chunk_of(address) = chunk;
}

void forget_range(std::uintptr_t begin, std::size_t size) {
  for (const std::uintptr_t end = begin + size; begin < end;) {
    const std::uintptr_t stop = std::min(end, (begin | (kRegion - 1)) + 1);
    if (region_is_used(begin)) {
      for_each_page(begin, stop, [](auto from, auto to) { set_range(from, to, ChunkId::empty, {}); });
    }
    begin = stop;
  }
}

void mark_freed(std::uintptr_t begin, std::size_t size) {
  for_each_page(begin, begin + size,
                [](auto from, auto to) { set_range(from, to, ChunkId::freed, kFreedCell); });
}

void unmark_freed_pages(std::uintptr_t begin, std::size_t size) {
  for_each_page(begin, begin + size, [](auto from, auto /*to*/) {
    if (chunk_of(from) == ChunkId::freed) chunk_of(from) = ChunkId::empty;
  });
}

void reset_shadow() {
  if (!std::exchange(chunks().is_mapped, true)) map_shadow();
  for (std::uint32_t chunk = kSharedChunks; chunk < chunks().pages.size(); ++chunk) {
    chunk_of(chunks().pages[chunk]) = ChunkId::empty;
  }
  chunks().pages.clear();
  chunks().free.clear();
  while (chunks().pages.size() < kSharedChunks) chunks().pages.push(0);
}

}  // namespace reweave::engine::memory
