// The memory that the program has written, for those who look through all of it.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "engine/base/address_range.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/lane.h"

namespace reweave::engine {

/// The lane, the arena, the tasks' stacks and the race detector's tables.
inline constexpr AddressRange kEngineMappings{kLaneAddress, 0x3000'0000'0000};

/// Calls `action` with each page of the mapping that is in memory. False if Linux does not say which those
/// are, or if asking would take too long: about a millisecond for each GiB.
template <class Action>
bool for_each_used_page(AddressRange mapping, Action action) {
  constexpr std::uintptr_t kPage = 4096;
  constexpr std::uintptr_t kLargestMapping = std::uintptr_t{64} << 30;
  if (mapping.end - mapping.begin > kLargestMapping) return false;
  std::array<std::uint8_t, kPage> used{};
  for (std::uintptr_t at = mapping.begin; at < mapping.end;) {
    const std::uintptr_t pages = std::min(used.size(), (mapping.end - at) / kPage);
    if (raw_syscall(SYS_mincore, at, pages * kPage, used.data()) < 0) return false;
    for (const std::uint8_t page : std::span(used.data(), pages)) {
      if ((page & 1) != 0) action(AddressRange{at, at + kPage});
      at += kPage;
    }
  }
  return true;
}

}  // namespace reweave::engine
