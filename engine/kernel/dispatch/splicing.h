// Moving bytes from one descriptor to another.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// sendfile, splice and tee.
long transfer_between(const Call& call, int from, int to);

}  // namespace reweave::engine
