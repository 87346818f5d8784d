// Vector clocks (Fidge 1988, Mattern 1989).
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/memory/pool.h"
#include "engine/platform/processor.h"

namespace reweave::engine::memory {

/// A part of one task's life in which it releases nothing. No two tasks have an epoch in common, and a
/// task's epochs grow. 0 is before all of them.
using Epoch = std::uint32_t;

/// A task's place in every vector clock.
using Slot = std::uint32_t;

/// Two slots are no task's. They bound what a load may see (weak_memory.h), and travel wherever order does.
inline constexpr Slot kStoreSlot = 0;  ///< All atomic stores up to this number are visible.
inline constexpr Slot kFenceSlot = 1;  ///< The number of the last seq_cst fence that came before.
inline constexpr Slot kFirstTaskSlot = 2;

/// For each slot, the latest epoch that is known to have happened. It lives in the run's memory.
class VectorClock {
 public:
  [[nodiscard]] Epoch operator[](Slot slot) const { return slot < size_ ? epochs_[slot] : 0; }

  void raise(Slot slot, Epoch epoch) {
    if (slot >= size_) [[unlikely]]
      widen(slot + 1);
    epochs_[slot] = std::max(epochs_[slot], epoch);
  }

  void join(const VectorClock& other) {
    if (other.size_ > size_) [[unlikely]]
      widen(other.size_);
    for (std::size_t at = 0, size = other.size_; at < size; at += kGroup) {
      const Group theirs = *reinterpret_cast<const Group*>(other.epochs_ + at);
      Group& ours = *reinterpret_cast<Group*>(epochs_ + at);
      ours = ours > theirs ? ours : theirs;
    }
  }

  [[nodiscard]] bool covers(const VectorClock& other) const {
    for (Slot slot = 0; slot < other.size_; ++slot) {
      if (other.epochs_[slot] > (*this)[slot]) return false;
    }
    return true;
  }

  void clear() {
    pool().give_back(epochs_, size_);
    *this = {};
  }

  /// Like clear, but keeps its memory.
  void zero() {
    for (std::size_t at = 0; at < size_; at += kGroup) {
      *reinterpret_cast<Group*>(epochs_ + at) = Group{};
      opaque_no_op();  // Or the loop becomes a call of memset, which is slower for so few bytes.
    }
  }

 private:
  static constexpr std::uint32_t kGroup = 4;
  using Group [[gnu::vector_size(kGroup * sizeof(Epoch)), gnu::may_alias]] = Epoch;

  [[gnu::noinline]] void widen(std::uint32_t least) {
    const std::uint32_t size = (least + kGroup - 1) / kGroup * kGroup;
    auto* wider = pool().take<Epoch>(size);
    for (Slot slot = 0; slot < size; ++slot) wider[slot] = (*this)[slot];
    pool().give_back(epochs_, size_);
    epochs_ = wider;
    size_ = size;
  }

  Epoch* epochs_ = nullptr;
  std::uint32_t size_ = 0;  ///< A multiple of kGroup.
};

}  // namespace reweave::engine::memory
