// Which of its set-up a failure needs: the time of day, random bytes, addresses or the number of CPUs.
#pragma once

#include <optional>
#include <vector>

#include "replay/triage/retrials.h"

namespace reweave::replay {

/// Makes each part of the variant's set-up, and its run's seed, as ordinary as it can be while it still
/// fails. Returns the run of the result, if anything changed.
std::optional<recorder::Run> shrink_setup(Retrials& retrials, Variant& variant);

/// Sentences on each kind, lateness aside, that made the same schedule pass when it alone was changed, and on
/// the flag that turns it off. The failure is detailed and has symbols.
std::vector<recorder::Message> explain_variations(Retrials& retrials);

}  // namespace reweave::replay
