// What a report can say only while the program and its source are at hand.
#pragma once

#include "replay/run/session.h"

namespace reweave::replay {

/// Adds notes to a confirmed failure: who was late, the order that decides it, and the source around that
/// order or around a spin. Returns whether it added any. An interrupt ends it early.
bool add_insights(Session& session, recorder::Run& failure);

}  // namespace reweave::replay
