// A failure that does not depend on atomics is told without them. Its report is then shorter, and its
// schedule still means the same after a change that adds or removes the copy of a shared_ptr.
#pragma once

#include <optional>

#include "replay/run/session.h"

namespace reweave::replay {

/// A confirmed run in which no locked instruction is a step, and which fails at `cause` as `run` does with no
/// more departures. Nothing if `run` has no such steps, or if its other steps in their order do not fail so.
std::optional<recorder::Run> without_locked_steps(Session& session, const recorder::Run& run,
                                                  const std::string& cause);

}  // namespace reweave::replay
