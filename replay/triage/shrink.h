// Makes a failing schedule as plain as it can be while it still fails in the same way.
#pragma once

#include <chrono>
#include <optional>

#include "replay/run/session.h"

namespace reweave::replay {

/// The default for one failure: whichever ends first.
inline constexpr std::size_t kShrinkRuns = 5000;
inline constexpr std::chrono::seconds kShrinkTime{10};

struct ShrinkBudget {
  std::chrono::steady_clock::time_point deadline;
  std::size_t runs = kShrinkRuns;
  bool is_spent = false;  ///< Set if there was more to try.

  /// Call before each candidate.
  bool allows(std::size_t tried) {
    is_spent = is_spent || tried >= runs || std::chrono::steady_clock::now() >= deadline;
    return !is_spent;
  }
};

/// What shrinking minimises: preemptions, and the departures of every kind of choice.
inline std::uint64_t departures(const Outcome& outcome) {
  return outcome.preemptions + outcome.spurious_wakeups + outcome.late_timers + outcome.other_departures;
}

/// A smaller run with the verdict and cause of `failure`, confirmed and with stacks, if one was found within
/// the budget. An interrupt ends the search with the best so far unconfirmed, and so with nothing.
std::optional<recorder::Run> shrink_failure(Session& session, const recorder::Recording& failure,
                                            ShrinkBudget& budget);

}  // namespace reweave::replay
