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
    Spare*& spare = spares_[size_class];
    void* taken =
        spare != nullptr ? std::exchange(spare, spare->next) : allocate_for_run(std::size_t{1} << size_class);
    return static_cast<T*>(taken);
  }

  /// `count` is as it was taken. Null is allowed.
  template <class T>
  void give_back(T* items, std::size_t count = 1) {
    if (items == nullptr) return;
    Spare*& spare = spares_[class_of(count * sizeof(T))];
    spare = new (items) Spare{spare};
  }

 private:
  struct Spare {
    Spare* next;
  };

  static constexpr unsigned class_of(std::size_t bytes) { return std::bit_width((bytes - 1) | 15); }

  std::array<Spare*, 36> spares_{};
};

/// Emptied at the start of each run.
inline constinit Pool pool;

}  // namespace reweave::engine::memory
