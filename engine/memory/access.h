// Checks each access against the earlier accesses to its bytes.
//
// The method is FastTrack's (Flanagan and Freund, 2009), with the records of several bytes sharing a cell as
// in ThreadSanitizer. An access is forgotten only when a later one that it happens before conflicts with all
// that it did. So, within the limits of shadow.cpp, a run's first race on each byte is always found.
//
// Two plain accesses that do not race give the same result in either order. So a plain access is a switch
// point only if its code has raced in an earlier run.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/memory/shadow.h"
#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

/// The kinds of access, as bits of a Record.
inline constexpr Record kAtomicRead = 0;
inline constexpr Record kAtomicWrite = kWrites;
inline constexpr Record kRead = kPlain;
inline constexpr Record kWrite = kPlain | kWrites;

/// Checks and remembers an access. Never a switch point.
void check_access(TaskState& self, std::uintptr_t address, std::size_t size, Record kind, OriginId origin);

/// Checks a block as if it were written, and remembers nothing.
void check_free(TaskState& self, std::uintptr_t address, std::size_t size, OriginId origin);

/// The switch point before a plain access, if its code has raced.
void step_if_racy(TaskState& self, Op op, std::uintptr_t address, std::size_t size, Code code);

/// All that a plain access of any size needs.
void access_range(TaskState& self, std::uintptr_t address, std::size_t size, Record kind, Code code);

/// For `access` below. `record` has no origin yet.
void access_granule(TaskState& self, std::uintptr_t address, Record record, Code code);

/// A plain access of up to a granule. Most repeat one that the task made in the same epoch, and end here.
template <std::size_t Size, Record Kind>
[[gnu::always_inline]] inline void access(TaskState& self, std::uintptr_t address, Code code) {
  if (--self.fast_accesses < 0 || address % kGranule + Size > kGranule) [[unlikely]]
    return access_range(self, address, Size, Kind, code);
  // If the data and its cell both miss the caches, they are then waited for at the same time.
  __builtin_prefetch(reinterpret_cast<const void*>(address));
  self.access_sum += weight_of_access(address, Kind == kWrite);
  const Record record = bytes_at(address, Size) | Kind | self.epoch;
  const Record mask = record | kEpochBits;
  const auto& words = peek_cell(address).words;
  if ((words[0] & mask) == record || (words[1] & mask) == record || (words[2] & mask) == record ||
      (words[3] & mask) == record) {
    return;
  }
  access_granule(self, address, record, code);
}

}  // namespace reweave::engine::memory
