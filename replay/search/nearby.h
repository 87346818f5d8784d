// Searches the neighbourhood of one schedule.
#pragma once

#include <memory>

#include "replay/schedule/directives.h"
#include "replay/search/planner.h"

namespace reweave::replay {

/// Permutes `centre` for `runs` runs, and then leaves the search to `after`.
std::unique_ptr<Planner> make_nearby(Schedule centre, std::uint64_t seed, std::uint64_t runs,
                                     std::unique_ptr<Planner> after);

}  // namespace reweave::replay
