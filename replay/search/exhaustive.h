// The supervisor's half of --strategy exhaustive.
#pragma once

#include <memory>

#include "replay/search/planner.h"

namespace reweave::replay {

/// What an exhaustive search needs to know of its campaign.
struct ExhaustiveSearch {
  ExhaustiveOptions exhaustive;
  Races races = Races::fail;
  std::uint64_t runs = 0;
  std::size_t jobs = 1;
  bool keep_going = false;
};

/// Searches the tree of schedules, under each bound in turn if there is one. Random runs follow: a few to
/// check a search that has finished, or more in place of one that cannot.
std::unique_ptr<Planner> make_exhaustive(const ExhaustiveSearch& options, std::uint64_t seed);

}  // namespace reweave::replay
