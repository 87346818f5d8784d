// The notes that explain a departure from sequential consistency. Only a detailed run writes them in full.
#pragma once

#include "engine/memory/atomic.h"
#include "engine/memory/location.h"

namespace reweave::engine::memory {

/// `effect` has acted on the older store `source`, and `missed` is the store that it should have seen next.
/// Call after log_machine_access.
void note_stale_access(TaskState& self, const Atomic& atomic, const Effect& effect, const Store& source,
                       const Store& missed);

void note_spurious_failure(TaskState& self, const Atomic& atomic, Value expected);

}  // namespace reweave::engine::memory
