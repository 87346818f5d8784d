// Atomic operations as steps, and the order that they make under the rules of C++ ([atomics.order] and
// [atomics.fences]). The values are always those of the one interleaving that is being run.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

/// The compiler's __ATOMIC_* number, to which it may add flags.
class MemoryOrder {
 public:
  constexpr explicit MemoryOrder(int number) : number_(number & 0xff) {}
  [[nodiscard]] constexpr bool acquires() const {
    return number_ != __ATOMIC_RELAXED && number_ != __ATOMIC_RELEASE;
  }
  [[nodiscard]] constexpr bool releases() const { return number_ >= __ATOMIC_RELEASE; }

 private:
  int number_;
};

struct Atomic {
  Op op;
  std::uintptr_t address;
  std::size_t size;
  Code code;
};

/// What an operation read and left, as digests.
struct Effect {
  std::uint64_t before;
  std::uint64_t after;
  bool reads;
  bool writes;
  MemoryOrder order;
};

/// The switch point. `is_idle` says that with the value `seen`, the operation would change nothing. Returns
/// whether a step was made.
bool before_atomic(TaskState& self, const Atomic& atomic, bool is_idle, std::uint64_t seen);

void after_atomic(TaskState& self, const Atomic& atomic, const Effect& effect);

void fence(TaskState& self, MemoryOrder order, Code code);

/// Code without hooks is about to store, with release order, into the guard of a static variable.
void release_guard(TaskState& self, std::uintptr_t guard);

/// Code without hooks may later change this atomic, which now holds `value`.
void watch_atomic(TaskState& self, std::uintptr_t address, std::size_t size, std::uint64_t value);

}  // namespace reweave::engine::memory
