// A lane: forks workers, watches them, and concludes the runs that they could not.
#pragma once

#include <cstdint>

#include "engine/worker/factory.h"

namespace reweave::engine {

enum class Workers : std::uint8_t { one_run_each, many_runs_each };

/// Returns only in a new worker, with the lane's plan set for its first run.
void serve_lane(const LaneFiles& files, Workers workers);

}  // namespace reweave::engine
