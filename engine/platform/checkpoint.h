// Going back to an earlier point of the thread, for a caller that puts the memory back itself.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/platform/floating_point.h"

namespace reweave::engine {

inline constexpr std::size_t kPageSize = 4096;

struct Checkpoint {
  std::array<void*, 5> frame;
  std::uintptr_t thread;
  FloatEnvironment float_environment;
};

/// Calls `action` on the stack that ends at `top`, and returns false. It returns again, with true, at each
/// resume_checkpoint, by when the caller's stack must be as it was during `action`.
bool set_checkpoint(Checkpoint& checkpoint, void (*action)(), std::uintptr_t top);

/// Takes the thread-locals of the checkpoint, so that the present ones may be unmapped.
void use_thread_of(const Checkpoint& checkpoint);

[[noreturn]] void resume_checkpoint(Checkpoint& checkpoint);

// Unlike memcpy and memset these pass no interposer, whose own state may lie in the pages being written.

inline void copy_pages(void* to, const void* from, std::size_t pages) {
  std::size_t bytes = pages * kPageSize;
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(bytes) : : "memory");
}

inline void clear_pages(void* to, std::size_t pages) {
  std::size_t bytes = pages * kPageSize;
  asm volatile("rep stosb" : "+D"(to), "+c"(bytes) : "a"(0) : "memory");
}

}  // namespace reweave::engine
