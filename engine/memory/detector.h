// The race detector is off until a module that was compiled with the hooks is loaded.
#pragma once

#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

/// At the start of each run, or when the first such module is loaded. Does nothing if there is no
/// DetectorCache: see hooks/modules.h.
void start_detector();

/// current_task_state, for a function that the loader may call before there is any thread-local storage.
[[gnu::always_inline]] inline TaskState* task_state_if_enabled() {
  return worker.observer != nullptr ? current_task_state() : nullptr;
}

}  // namespace reweave::engine::memory
