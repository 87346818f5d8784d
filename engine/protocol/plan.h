// What the supervisor asks of a worker: a way of choosing, and how many runs to make with it.
#pragma once

#include <cstdint>

#include "engine/protocol/settings.h"

namespace reweave {

enum class Method : std::uint8_t {
  default_policy,  ///< Stays with the running task, and makes no departure.
  random,
  sticky,
  pct,
  pos,
  surw,
  guided,
  replay,  ///< Exactly the decisions in Lane::script.
  exhaustive,
};

/// A stretch of one of the lane's tables.
struct Slice {
  std::uint32_t begin = 0;
  std::uint32_t size = 0;
};

struct Plan {
  Method method = Method::default_policy;
  /// Whether to report pairs of operations that this lane has not seen before.
  bool survey = false;
  /// Each run draws its own seed from this one and its number.
  std::uint64_t seed = 0;
  std::uint32_t runs = 1;
  /// pct: the depth. sticky: a switch has odds of one in 2^parameter.
  std::uint32_t parameter = 0;
  /// The most choice points that one run is known to have had. See RunView::choice_points.
  std::uint64_t length = 0;
  /// Of Lane::plan_data. What the words mean is up to the method.
  Slice data;
  /// Of Lane::directives: what to follow before the method takes over.
  Slice directives;
  /// Of Lane::plan_data: the code addresses, sorted, at which the running task is to go on.
  Slice quiet_sites;

  /// Its runs have `setup`, and each draws a Settings::run_seed. Otherwise they have those of the order.
  /// Plans with equal set-ups make the same steps up to the first spawn, whatever their methods and seeds.
  bool is_varied = false;
  Setup setup;
  /// Enough runs have the same set-up for a snapshot after it to pay.
  bool shares_setup = false;
  /// About how many steps come before the first spawn, and whether the task may be late among them.
  std::uint64_t setup_steps = 0;
  bool is_setup_late = false;
  /// About how many steps follow, among which some runs hold a task up. 0 if none is to.
  std::uint64_t late_steps = 0;
  std::uint8_t late_thirds = 0;  ///< How many runs in three do.

  [[nodiscard]] bool is_random() const {
    return method != Method::default_policy && method != Method::replay && method != Method::exhaustive;
  }
};

/// A hash of an operation's kind, its code address and the depth of the stack there. The depth tells apart
/// the callers of a wrapper that was not inlined.
enum class Place : std::uint64_t { none = 0 };

/// Two operations by different tasks, seen in this order.
struct Pair {
  enum class Kind : std::uint8_t {
    follows,     ///< `second` was the next operation on an object to conflict with `first`.
    lock_cycle,  ///< Each asks for a lock while holding one, and the locks form a cycle.
  };
  Place first{};
  Place second{};
  Kind kind{};
  std::uint32_t plan = 0;  ///< The index of the plan that reached it.
};

}  // namespace reweave
