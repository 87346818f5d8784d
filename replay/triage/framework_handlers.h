// A test framework's signal handlers turn a crash, or a deadlock that outlasts its timeout, into an exit
// status.
#pragma once

#include "replay/run/session.h"

namespace reweave::replay {

/// If the framework says that it caught such a signal, the same schedule without its handler. Otherwise, or
/// if that shows nothing more, `run`.
recorder::Run without_framework_handlers(Session& session, recorder::Run run);

}  // namespace reweave::replay
