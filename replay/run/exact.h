// `reweave replay`: exactly the recorded schedule, or inconclusive.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "replay/run/session.h"

namespace reweave::replay {

/// The trial that repeats a recording or, if it is `pinned`, follows its directives.
Trial trial_for(const recorder::Recording& recording, const std::optional<Schedule>& pinned, bool same_build);

/// Returns the run just made, under the recording's ID. One that differs has Ending::diverged.
recorder::Recording replay_exactly(Session& session, const recorder::Recording& recording,
                                   const std::optional<Schedule>& pinned);

/// Says where and how `second`, a replay of `first`, parted from it.
recorder::Message describe_divergence(const Outcome& first, const recorder::Run& second);

}  // namespace reweave::replay
