// Searches the neighbourhood of one schedule.
#pragma once

#include <memory>

#include "replay/schedule/directives.h"
#include "replay/search/planner.h"

namespace reweave::replay {

inline constexpr std::uint64_t kOnlyNearby = ~std::uint64_t{0};

/// Permutes `origin` in a quarter of the runs, up to `runs` in all, and leaves the rest to `after`. With
/// kOnlyNearby it takes every run.
std::unique_ptr<Planner> make_nearby(Schedule origin, std::uint64_t seed, std::uint64_t runs,
                                     std::unique_ptr<Planner> after);

}  // namespace reweave::replay
