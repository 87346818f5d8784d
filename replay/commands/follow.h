// Brings back a recorded failure where an exact replay may be impossible.
#pragma once

#include "replay/run/session.h"
#include "replay/schedule/source.h"

namespace reweave::replay {

/// replay_exactly. If that diverges, follows the recording's switches as `verify` does, and gives that run if
/// it has the recorded verdict.
recorder::Recording replay_or_follow(Session& session, const Source& source);

}  // namespace reweave::replay
