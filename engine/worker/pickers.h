// Makes the strategy that a plan asks for, and hands it its view of the run.
#pragma once

#include <cstdint>

#include "engine/core/picker.h"

namespace reweave::engine {

/// What a bubble holds.
enum class Scope : std::uint8_t { body, whole_program };

/// The picker for the lane's present plan and run.
Picker& make_picker(Scope scope);

/// Gives the lane's settings the set-up and the seed of the present run, if its plan varies them.
void adopt_plan();

}  // namespace reweave::engine
