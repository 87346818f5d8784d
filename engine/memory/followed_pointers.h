// The pointers that a task's failed compare-exchanges have given back.
//
// A retry loop often follows such a pointer to a node's atomics, though the failure had relaxed order. C++
// calls that a race with the node's constructor, but processors order an access after the load that gave its
// address. The dependency itself is not visible, so nearness stands in for it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace reweave::engine::memory {

class FollowedPointers {
 public:
  void add(std::uintptr_t pointer) { pointers_[added_++ % pointers_.size()] = pointer; }

  [[nodiscard]] bool lead_to(std::uintptr_t address) const {
    return std::ranges::any_of(
        pointers_, [address](std::uintptr_t pointer) { return address - pointer < kLargestNode; });
  }

 private:
  static constexpr std::uintptr_t kLargestNode = 64 << 10;

  std::array<std::uintptr_t, 8> pointers_{};
  std::uint32_t added_ = 0;
};

}  // namespace reweave::engine::memory
