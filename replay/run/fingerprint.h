// Tells failures apart without explaining them.
#pragma once

#include <cstdint>

#include "recorder/model/recording.h"

namespace reweave::replay {

/// Equal for failures that surely have one cause, and cheap: it needs neither stacks nor symbols.
std::uint64_t fingerprint(const recorder::Run& run);

}  // namespace reweave::replay
