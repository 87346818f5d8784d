// The supervisor's half of --strategy exhaustive.
#pragma once

#include <memory>

#include "replay/search/planner.h"

namespace reweave::replay {

struct CampaignOptions;

/// Searches the tree of schedules, under each bound in turn if there is one. Random runs follow: a few to
/// check a search that has finished, or more in place of one that cannot.
std::unique_ptr<Planner> make_exhaustive(const CampaignOptions& options, std::uint64_t seed);

}  // namespace reweave::replay
