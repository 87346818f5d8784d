// Shrinks a property's input. A smaller input has other schedules, so each candidate gets a short search.
#pragma once

#include <optional>

#include "replay/run/session.h"
#include "replay/triage/shrink.h"

namespace reweave::replay {

/// A run with a smaller input and the verdict and cause of `failure`, confirmed and with stacks. Empty if the
/// failure has no generated input, or none smaller was found within the budget.
std::optional<recorder::Run> shrink_input(Session& session, const recorder::Recording& failure,
                                          ShrinkBudget& budget);

}  // namespace reweave::replay
