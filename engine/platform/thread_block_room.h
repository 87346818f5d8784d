// Room in glibc's thread control block, where the engine's copy of Boost.Fiber keeps its thread-locals. It is
// the second half of `__glibc_unused2`, which glibc leaves in place because sanitizers rely on the offsets
// after it. tools/edit_elf.cpp hands the room out, and start_fibers checks that it is free.
#pragma once

#include <cstddef>

namespace reweave::engine {

/// From the thread pointer.
inline constexpr std::size_t kRoomOffset = 0x180;
inline constexpr std::size_t kRoomBytes = 0x100;

}  // namespace reweave::engine
