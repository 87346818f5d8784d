// Says who was late, in a failure that needs the clock to run ahead of runnable tasks.
#pragma once

#include "replay/run/session.h"

namespace reweave::replay {

/// Adds an insight such as "Fails only if A starts 100 ms late; the sleep at test.cpp:32 is used as
/// synchronisation.", once the same schedule without the lateness has passed. `failure` is detailed and has
/// symbols. Returns whether it did.
bool add_lateness(Session& session, recorder::Run& failure);

}  // namespace reweave::replay
