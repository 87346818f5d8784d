// The randomised strategies, alone or mixed.
#pragma once

#include <memory>

#include "replay/search/planner.h"

namespace reweave::replay {

/// `strategy` is any but Strategy::exhaustive.
std::unique_ptr<Planner> make_portfolio(Strategy strategy, std::uint64_t seed);

}  // namespace reweave::replay
