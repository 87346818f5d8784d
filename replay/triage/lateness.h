// How late tasks must be, and which, in a failure that needs the clock to run ahead of runnable tasks.
#pragma once

#include <optional>

#include "replay/triage/retrials.h"

namespace reweave::replay {

/// Shortens each of the variant's late moves of the clock to the least with which it still fails. Returns
/// whether any became shorter.
bool shrink_lateness(Retrials& retrials, Variant& variant);

/// Such as "Fails only if A or B starts at least 100 ms late; the sleep at test.cpp:32 is used as
/// synchronisation." Nothing unless the same schedule passes without lateness. The failure is detailed and
/// has symbols.
std::optional<recorder::Message> explain_lateness(Retrials& retrials);

}  // namespace reweave::replay
