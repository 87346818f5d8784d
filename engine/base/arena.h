// The engine's own memory. Nothing here touches the program's heap, so the program sees the same addresses
// whichever strategy runs it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

#include "engine/base/address_range.h"

namespace reweave::engine {

/// Fixed, and clear of what the kernel and the sanitizers hand out.
inline constexpr std::uintptr_t kLaneAddress = 0x2e00'0000'0000;
inline constexpr std::uintptr_t kInvocationAddress = 0x2e0f'0000'0000;
inline constexpr std::uintptr_t kArenaAddress = 0x2e10'0000'0000;
inline constexpr std::uintptr_t kStacksAddress = 0x2e20'0000'0000;
inline constexpr std::uintptr_t kSnapshotAddress = 0x2e70'0000'0000;
inline constexpr std::size_t kSnapshotBytes = std::size_t{512} << 30;

inline constexpr std::size_t kArenaBytes = std::size_t{32} << 30;
/// Lasting memory grows down from here and a run's memory up, so that a small run needs one page table.
inline constexpr std::uintptr_t kRunAddress = kArenaAddress + kArenaBytes / 2 + (1 << 20);
/// The start of a run's memory is not handed out. It holds the Run.
inline constexpr std::size_t kOwnerBytes = 1024;
inline constexpr std::size_t kRunMemoryBytes = kArenaAddress + kArenaBytes - kRunAddress;

/// Call once the arena is mapped. `on_full` does not return.
void start_arena(void (*on_full)());

/// Zeroed memory, aligned to 16 bytes, that is never freed.
void* allocate_lasting(std::size_t bytes);

/// Memory, aligned to 16 bytes and not zeroed, that is taken back when the next run starts.
void* allocate_for_run(std::size_t bytes);

/// Takes back the last run's memory, and moves to the next epoch.
void reset_run_memory();

/// From the lowest address that has been handed out to the highest.
AddressRange arena_in_use();

/// From kRunAddress.
std::size_t run_memory_used();

/// Differs from run to run within a process, and from its parent's in a forked child. Never 0 during a run.
inline constinit std::uint32_t run_epoch = 0;

template <class T, class... Arguments>
T& make_for_run(Arguments&&... arguments) {
  return *new (allocate_for_run(sizeof(T))) T(std::forward<Arguments>(arguments)...);
}

enum class Lifetime : std::uint8_t { worker, run };

template <Lifetime Span>
void* allocate(std::size_t bytes) {
  return Span == Lifetime::run ? allocate_for_run(bytes) : allocate_lasting(bytes);
}

}  // namespace reweave::engine
