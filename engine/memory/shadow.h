// What is remembered about each eight bytes of the program's memory.
//
// A table with an entry for each page of the address space leads to that page's cells. Pages that were never
// touched share one chunk of empty cells, and pages that are wholly freed share another, so large ranges are
// cheap and a lookup needs no branch.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/memory/call_stack.h"
#include "engine/memory/vector_clock.h"

namespace reweave::engine::memory {

inline constexpr std::uintptr_t kGranule = 8;
inline constexpr std::uintptr_t kPage = 4096;
inline constexpr std::size_t kMaxShadowedBytes = std::size_t{64} << 30;

/// One access, or several alike: its epoch, which bytes it touched, its kind and its origin. 0 is none.
using Record = std::uint64_t;
inline constexpr Record kEpochBits = 0xffffffff;
inline constexpr Record kByteBits = Record{0xff} << 32;
inline constexpr Record kWrites = Record{1} << 40;
inline constexpr Record kPlain = Record{1} << 41;
inline constexpr unsigned kOriginShift = 64 - kOriginBits;

/// The bytes must lie in one granule.
constexpr Record bytes_at(std::uintptr_t address, std::size_t size) {
  return ((Record{1} << size) - 1) << (32 + address % kGranule);
}
constexpr Epoch epoch_of(Record record) { return static_cast<Epoch>(record); }
constexpr OriginId origin_of(Record record) { return static_cast<OriginId>(record >> kOriginShift); }

struct Location;

/// What does not fit in a cell.
struct Overflow {
  Location* locations = nullptr;
  Record* records = nullptr;
  std::uint32_t capacity = 0;

  [[nodiscard]] std::span<Record> more() const { return {records, capacity}; }
};

struct alignas(32) Cell {
  static constexpr Record kFreed = ~Record{0};

  /// In place of a record, the last word may be kFreed or lead to an overflow. No epoch matches it then.
  std::array<Record, 4> words;

  [[nodiscard]] bool is_special() const { return epoch_of(words.back()) == kEpochBits; }
  [[nodiscard]] bool is_freed() const { return words.back() == kFreed; }
  [[nodiscard]] bool is_empty() const { return (words[0] | words[1] | words[2] | words[3]) == 0; }
  [[nodiscard]] Overflow* overflow() const {
    if (!is_special() || is_freed()) return nullptr;
    return reinterpret_cast<Overflow*>(kArenaAddress + (words.back() >> 32) * 16);
  }

  /// The cell must not be freed.
  Overflow& make_overflow();

  /// Keeps a record for which no word is vacant. Past a limit, it takes the place of an earlier one.
  void add_to_overflow(Record record);
};

using Chunk = std::array<Cell, kPage / kGranule>;

/// Chunks past these two belong to one page each.
enum class ChunkId : std::uint32_t { empty, freed };

inline constexpr std::uintptr_t kPages = std::uintptr_t{1} << 35;
inline constexpr std::uintptr_t kPageTableAddress = 0x2f00'0000'0000;
inline constexpr std::uintptr_t kChunksAddress = kPageTableAddress + kPages * sizeof(ChunkId);

[[gnu::always_inline]] inline ChunkId& chunk_of(std::uintptr_t address) {
  return reinterpret_cast<ChunkId*>(kPageTableAddress)[address / kPage % kPages];
}

[[gnu::always_inline]] inline Cell& cell_in(ChunkId chunk, std::uintptr_t address) {
  return reinterpret_cast<Chunk*>(kChunksAddress)[raw(chunk)][address % kPage / kGranule];
}

[[gnu::always_inline]] inline const Cell& peek_cell(std::uintptr_t address) {
  return cell_in(chunk_of(address), address);
}

/// Gives the page a chunk of its own, with what the shared one held.
ChunkId own_chunk(std::uintptr_t address);

[[gnu::always_inline]] inline Cell& cell_at(std::uintptr_t address) {
  const ChunkId chunk = chunk_of(address);
  return cell_in(chunk > ChunkId::freed ? chunk : own_chunk(address), address);
}

/// Calls `action(begin, end)` for the part of a range that lies in each page.
template <class Action>
void for_each_page(std::uintptr_t begin, std::uintptr_t end, Action action) {
  while (begin < end) {
    const std::uintptr_t stop = std::min(end, (begin | (kPage - 1)) + 1);
    action(begin, stop);
    begin = stop;
  }
}

/// These act on every granule that the range touches.
void forget_range(std::uintptr_t begin, std::size_t size);
void mark_freed(std::uintptr_t begin, std::size_t size);

/// Takes back mark_freed for a run that is over, whose cells must not be read any more.
void unmark_freed_pages(std::uintptr_t begin, std::size_t size);

/// Starts a run with empty cells. No range may still be marked as freed.
void reset_shadow();

}  // namespace reweave::engine::memory
