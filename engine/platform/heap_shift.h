// Moves the part of glibc's heap that has not been handed out yet.
#pragma once

#include <cstddef>

namespace reweave::engine {

/// Later blocks lie at least `bytes` further on, each at the offset in its page that it would have had.
/// `bytes` is a number of whole pages. A program with an allocator of its own is not affected.
void shift_heap(std::size_t bytes);

}  // namespace reweave::engine
