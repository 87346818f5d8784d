// The detector sleeps until a module that was compiled with the hooks is loaded.
#pragma once

#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/memory/actor.h"

namespace reweave::engine::memory {

/// current_actor, for a function that the loader may call before there is any thread-local storage.
[[gnu::always_inline]] inline Actor* actor_if_awake() {
  return worker.observer != nullptr ? current_actor() : nullptr;
}

}  // namespace reweave::engine::memory
