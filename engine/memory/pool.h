// Run memory that can be given back, for what the detector makes and drops by the million.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <utility>

#include "engine/base/arena.h"

namespace reweave::engine::memory {

/// Sizes are rounded up to a power of two.
class Pool {
 public:
  /// Not zeroed.
  template <class T>
  T* take(std::size_t count = 1) {
    const unsigned size_class = class_of(count * sizeof(T));
    FreeBlock*& first = free_lists_[size_class];
    void* taken =
        first != nullptr ? std::exchange(first, first->next) : allocate_for_run(std::size_t{1} << size_class);
    return static_cast<T*>(taken);
  }

  /// `count` is as it was taken. Null is allowed.
  template <class T>
  void give_back(T* items, std::size_t count = 1) {
    if (items == nullptr) return;
    FreeBlock*& first = free_lists_[class_of(count * sizeof(T))];
    first = new (items) FreeBlock{first};
  }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  static constexpr unsigned class_of(std::size_t bytes) { return std::bit_width((bytes - 1) | 15); }

  std::array<FreeBlock*, 36> free_lists_{};
};

/// The present run's.
Pool& pool();

}  // namespace reweave::engine::memory
