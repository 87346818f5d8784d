// One value that an atomic has had, and how it came to have it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "engine/memory/call_stack.h"
#include "engine/memory/vector_clock.h"

namespace reweave::engine::memory {

/// Wide enough for the largest atomic.
using Value = __uint128_t;

/// The compiler's __ATOMIC_* number, to which it may add flags.
class MemoryOrder {
 public:
  constexpr explicit MemoryOrder(int number) : number_(static_cast<std::uint8_t>(number)) {}
  [[nodiscard]] constexpr bool acquires() const {
    return number_ != __ATOMIC_RELAXED && number_ != __ATOMIC_RELEASE;
  }
  [[nodiscard]] constexpr bool releases() const { return number_ >= __ATOMIC_RELEASE; }
  [[nodiscard]] constexpr bool is_seq_cst() const { return number_ >= __ATOMIC_SEQ_CST; }

  [[nodiscard]] constexpr std::string_view name() const {
    constexpr auto kNames =
        std::to_array<std::string_view>({"relaxed", "consume", "acquire", "release", "acq_rel"});
    return is_seq_cst() ? "seq_cst" : kNames[number_];
  }

 private:
  std::uint8_t number_;
};

/// Counts a run's atomic stores in the order in which they were executed.
using StoreNumber = std::uint32_t;

/// Counts its seq_cst fences in the same way, from 1.
using FenceNumber = std::uint32_t;

struct Store {
  Value value = 0;
  VectorClock released;                  ///< What a task that reads it with acquire order comes after.
  TaskId sequence_owner = TaskId::none;  ///< Who began the release sequence that it belongs to.

  // The rest is kept only where loads may be stale. See weak_memory.h.
  Store* older = nullptr;  ///< The one before it in the atomic's modification order.
  VirtualTime time{};
  /// Grows along the modification order. It is `number`, unless the store was put between two others.
  double rank = 0;
  StoreNumber number = 0;
  /// If a seq_cst operation has written or read it: the number that the next seq_cst fence then got.
  FenceNumber next_fence = 0;
  /// The epochs in which it was written, and read by tasks that did not know of it yet.
  std::array<Epoch, 8> marks{};
  std::uint8_t mark_count = 0;
  bool is_update = false;  ///< It read `older`, so nothing may come between the two.
  MemoryOrder order{__ATOMIC_RELAXED};
  TaskId writer = TaskId::none;  ///< None for a value that no atomic operation with hooks has written.
  OriginId origin{};
};

}  // namespace reweave::engine::memory
