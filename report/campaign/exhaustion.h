// How an exhaustive search is set up, and how far it got.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/protocol/exploration.h"

namespace reweave::report {

struct ExhaustiveOptions {
  exploration::Bounds bounds;
  /// Tests turn these off: the first to have an oracle, the second to see only what the search finds.
  bool reduces = true;
  bool samples = true;
};

struct Exhaustion {
  exploration::Bounds bounds;
  exploration::Observations observations;
  Races races = Races::fail;
  /// Runs that passed and showed no new order of conflicting operations.
  std::uint64_t abandoned = 0;
  /// Under a bound: every schedule with no more preemptions than this has been covered.
  std::optional<std::uint32_t> covered_preemptions;
  /// Random runs that were made to check a finished search, or in place of one that met a gap.
  std::uint64_t sampled = 0;
  /// The search had finished, and one of those runs failed all the same.
  bool is_contradicted = false;
};

/// What two campaigns show together. Nothing, unless both were exhaustive.
inline std::optional<Exhaustion> combined(std::optional<Exhaustion> total,
                                          const std::optional<Exhaustion>& next) {
  if (!total || !next) return std::nullopt;
  total->bounds = {std::min(total->bounds.preemptions, next->bounds.preemptions),
                   std::min(total->bounds.spurious_wakeups, next->bounds.spurious_wakeups),
                   std::min(total->bounds.late_timers, next->bounds.late_timers)};
  total->observations.add(next->observations);
  total->races = std::min(total->races, next->races);
  total->abandoned += next->abandoned;
  total->covered_preemptions = std::min(total->covered_preemptions, next->covered_preemptions);
  total->sampled += next->sampled;
  total->is_contradicted = total->is_contradicted || next->is_contradicted;
  return total;
}

}  // namespace reweave::report
