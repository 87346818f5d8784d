// Tells whether a failure needs a second, a minute, an hour or a day to end between two readings of the
// clock.
#pragma once

#include <optional>

#include "replay/triage/retrials.h"

namespace reweave::replay {

/// Moves the boundary from reading to reading, and names the two beyond which the run no longer fails. The
/// failure is detailed, has symbols, and has had its set-up shrunk.
std::optional<recorder::Message> explain_time_boundary(Retrials& retrials);

}  // namespace reweave::replay
