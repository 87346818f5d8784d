// The memory that a restore leaves alone. A lane maps it, so it starts as zeros in each new worker, and no
// constructor runs there.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/base/address_range.h"
#include "engine/base/arena.h"
#include "engine/platform/checkpoint.h"

namespace reweave::engine::snapshot {

/// Each part has a stretch of its own. The first two are shared between a lane's processes.
enum class Area : std::uint8_t { exchange, key, stack, control, log, address_space, files, hot_set, count };

inline constexpr std::size_t kAreaBytes = std::size_t{320} << 20;
inline constexpr AddressRange kAreas{kSnapshotAddress,
                                     kSnapshotAddress + static_cast<std::size_t>(Area::count) * kAreaBytes};

constexpr std::uintptr_t address_of(Area area) {
  return kSnapshotAddress + static_cast<std::size_t>(area) * kAreaBytes;
}

template <class T>
T& in_area(Area area) {
  static_assert(sizeof(T) <= kAreaBytes);
  return *reinterpret_cast<T*>(address_of(area));
}

constexpr std::uintptr_t page_above(std::uintptr_t address) {
  return (address + kPageSize - 1) / kPageSize * kPageSize;
}

constexpr AddressRange overlap(AddressRange first, AddressRange second) {
  const std::uintptr_t begin = first.begin > second.begin ? first.begin : second.begin;
  const std::uintptr_t end = first.end < second.end ? first.end : second.end;
  return {begin, end > begin ? end : begin};
}

constexpr std::size_t size_of(AddressRange range) { return range.end - range.begin; }

}  // namespace reweave::engine::snapshot
