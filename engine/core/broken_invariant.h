// What holds of a bubble whenever a strategy is asked to pick.
#pragma once

#include <string_view>

#include "engine/core/bubble.h"
#include "engine/core/clock.h"

namespace reweave::engine {

/// The first invariant that does not hold, as a phrase. Empty if all do.
std::string_view broken_invariant(const Bubble& state, const VirtualTimers& timers);

}  // namespace reweave::engine
