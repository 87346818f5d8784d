// What earlier runs have found out about races, and what this one passes on. See protocol/race_fact.h.
//
// A fact never takes effect in the run that finds it. A run's steps therefore depend only on its schedule
// and on Lane::learned, both of which its recording keeps.
#pragma once

#include <cstdint>

#include "engine/core/task.h"
#include "engine/protocol/race_fact.h"

namespace reweave::engine::memory {

/// Whether this run knows any fact of the kind.
bool knows_any(RaceFact kind);

/// The word for an address, or 0 if it is in no module.
std::uint64_t word_for(RaceFact kind, std::uintptr_t address);

bool is_learned(std::uint64_t word);

/// Whether the plain access that `code` follows is a switch point.
bool is_racy(Code code);

/// Whether `address` is in a variable whose races are suppressed.
bool is_in_suppressed_variable(std::uintptr_t address);

/// Passes a word to the supervisor, unless it is 0 or known.
void publish_fact(std::uint64_t word);

}  // namespace reweave::engine::memory
