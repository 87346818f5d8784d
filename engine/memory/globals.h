// The detector's few globals. All the rest of its state is in state.h.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "engine/base/address_range.h"

namespace reweave::engine::memory {

/// Whether a module that was compiled with the hooks has been loaded. Its constructor says so, which may be
/// before there is an arena.
inline constinit std::atomic<bool> has_hooked_module = false;

/// Races that were declared benign outside any run or on a static variable, mostly by constructors that run
/// before there is an arena. The newest ranges are kept.
struct LastingBenignRanges {
  std::array<AddressRange, 256> ranges{};
  std::atomic<std::uint32_t> added = 0;
};
inline constinit LastingBenignRanges lasting_benign;

/// Guards the atomics that are too wide for the processor, in a program without libatomic.
inline constinit std::mutex wide_atomics_mutex;

/// The library function that `Hook` stands in front of. Every process that loads the engine needs it.
template <auto Hook>
inline constinit decltype(Hook) original_of = nullptr;

}  // namespace reweave::engine::memory
