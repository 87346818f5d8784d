// What the program's CPU clocks read.
#pragma once

#include "engine/protocol/ids.h"

namespace reweave::engine {

/// The virtual time that has passed in this run while tasks kept running. Sleeping adds nothing.
inline constinit Nanoseconds cpu_time{};

}  // namespace reweave::engine
