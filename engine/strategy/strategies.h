// The list of strategies. Each is one file, and lives in the run's memory.
#pragma once

#include <cstdint>
#include <span>

#include "engine/core/picker.h"
#include "engine/protocol/directive.h"
#include "engine/protocol/plan.h"

namespace reweave::engine {

Picker& make_default_policy();
Picker& make_random(const Plan& plan, std::uint64_t seed);
Picker& make_sticky(const Plan& plan, std::uint64_t seed);
Picker& make_pct(const Plan& plan, std::uint64_t seed);
Picker& make_pos(const Plan& plan, std::uint64_t seed);
Picker& make_surw(const Plan& plan, std::uint64_t seed);
Picker& make_guided(const Plan& plan, std::uint64_t seed);
Picker& make_replay();
Picker& make_exhaustive(const Plan& plan, std::uint64_t seed);

/// Follows `directives`, and then leaves the choices to `rest`.
Picker& make_directed(std::span<const Directive> directives, Picker& rest);

/// Leaves the choices to `inner`, but puts off the program's exit for a while.
Picker& make_delayed_exit(Picker& inner, std::uint64_t seed);

/// Leaves the choices to `inner`, and reports the pairs of operations that this lane has not seen before.
Picker& make_survey(Picker& inner);

/// What a bubble holds.
enum class Scope : std::uint8_t { body, whole_program };

/// The picker for the lane's present plan and run.
Picker& make_picker(Scope scope);

}  // namespace reweave::engine
