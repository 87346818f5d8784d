// What the words of Plan::data mean to the strategies that learn from earlier runs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/protocol/ids.h"
#include "engine/protocol/operation.h"
#include "engine/protocol/plan.h"

namespace reweave {

/// Method::guided: an ordering constraint. Its plan's data is a list of them, of which a later one overrides
/// an earlier. A parameter of n, other than 0, also delays tasks at one in 2^(n-1) of all other places.
struct Delay {
  /// Which of the tasks that arrive at `place` are delayed: all, or a random half, split by the place that
  /// they came from, by task, or afresh at each arrival.
  enum class Share : std::uint8_t { all, by_previous_place, by_task, by_arrival };

  /// A task that gets here waits until nothing else can run.
  Place place{};
  /// If set, it goes on as soon as another task has passed this place on the same object, and overtakes it.
  Place until{};
  Share share{};

  static constexpr std::size_t kWords = 3;
  static Delay from(std::span<const std::uint64_t> words) {
    return {Place{words[0]}, Place{words[1]}, static_cast<Share>(words[2])};
  }
  bool operator==(const Delay&) const = default;
};
inline constexpr std::size_t kMaxDelays = 8;

/// Method::surw: the data is a header, the keys of the sites that count, and a record for each task.
namespace walk {

/// The object_key of the object. If 0, whatever is used at the sites stands in for it.
inline constexpr std::size_t kObject = 0;
inline constexpr std::size_t kSiteCount = 1;
inline constexpr std::size_t kAddressMask = 2;
inline constexpr std::size_t kHeaderWords = 3;
inline constexpr std::size_t kMaxSites = 16;

/// A task's name, its accesses, and the accesses of all its descendants.
inline constexpr std::size_t kTaskWords = 3;

/// Names an object under every layout. `mask` selects the bits of its address that no layout changes. Objects
/// that share a key pass for one, which costs the search little.
constexpr std::uint64_t object_key(ObjectKind kind, std::uint64_t address, std::uint64_t mask) {
  return (address & mask) << 8 | raw(kind);
}

/// `code` is as a trace has it.
constexpr std::uint64_t site_key(Op op, std::uint64_t code) { return (code << 8) | raw(op); }

}  // namespace walk

/// Whether this operation races others for its object. An unlock does not, since its lock has decided.
constexpr bool contends(Op op) {
  return access_of(op) != Access::none && !ends_hold(op) && op != Op::wake_up && op != Op::join;
}

}  // namespace reweave
