// Distinct types for the numbers that name things within one run.
#pragma once

#include <chrono>
#include <cstdint>
#include <type_traits>

namespace reweave {

/// Tasks are numbered in the order that they were spawned, so a TaskId depends on the schedule.
enum class TaskId : std::uint32_t { root = 0, none = 0xffffffff };

/// A hash of a task's spawn path ("the second child of the root"), the same under every schedule.
enum class TaskName : std::uint64_t { root = 1 };

/// Objects, sites and stacks are numbered from 1 in the order of their first use.
enum class ObjectId : std::uint32_t { none = 0 };
enum class SiteId : std::uint32_t { none = 0 };
enum class StackId : std::uint32_t { none = 0 };

/// Steps are numbered from 1.
enum class StepNumber : std::uint64_t { none = 0 };

template <class Enum>
  requires std::is_enum_v<Enum>
constexpr auto raw(Enum value) {
  return static_cast<std::underlying_type_t<Enum>>(value);
}

/// Folds `value` into a running hash. Stored trace hashes and task names depend on this exact function.
constexpr std::uint64_t fold(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
  return hash ^ (hash >> 29);
}

/// The name of the `ordinal`-th task (from 1) that `parent` spawns.
constexpr TaskName child_name(TaskName parent, std::uint32_t ordinal) {
  return TaskName{fold(fold(0x7461736bULL, raw(parent)), ordinal)};
}

/// From one layout to another, the heap and the main stack move by multiples of the first, and threads'
/// stacks by multiples of the second. What is left of an address is the same in every run.
inline constexpr std::uint64_t kLayoutPageBytes = 4096;
inline constexpr std::uint64_t kStackShiftBytes = 256;
/// Set in the ordinal of a process's first task. A task counts the processes that it starts apart from its
/// threads.
inline constexpr std::uint32_t kProcessOrdinal = 1U << 31;

/// How many threads and processes a task has started.
struct ChildCounts {
  std::uint32_t threads = 0;
  std::uint32_t processes = 0;

  /// Counts one more, and returns its ordinal.
  constexpr std::uint32_t add(bool is_process) {
    return is_process ? kProcessOrdinal | ++processes : ++threads;
  }
};

/// The programs of a run may use the same addresses. So in a trace, an address has its program's number here.
inline constexpr int kImageShift = 48;

constexpr std::uint64_t in_image(std::uint64_t address, std::uint8_t image) {
  return address == 0 ? 0 : address | std::uint64_t{image} << kImageShift;
}

using Nanoseconds = std::chrono::nanoseconds;

/// A bubble's clock. Its epoch is the start of the run.
struct VirtualClock {
  using duration = Nanoseconds;
};
using VirtualTime = std::chrono::time_point<VirtualClock, Nanoseconds>;

/// A deadline that never fires.
inline constexpr VirtualTime kNever = VirtualTime::max();

/// Where the clock starts under the library, and in recordings of version 1: 2000-01-01 00:00:00 UTC.
inline constexpr std::chrono::seconds kStartOfTime{946'684'800};

}  // namespace reweave
