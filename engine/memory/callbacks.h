// Instrumented functions that a module without hooks calls.
//
// Such a module may take a reference to an object, call the program with it and drop it again, which leaves
// the count as instrumented code last saw it. So all callbacks that have returned are taken to come before
// whoever then counts something down to zero.
#pragma once

#include <link.h>

#include <cstdint>

#include "engine/memory/actor.h"

namespace reweave::engine::memory {

struct CodeRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool has(Code code) const {
    return reinterpret_cast<std::uintptr_t>(code) - begin < end - begin;
  }
};

/// Spans all the modules without hooks, and whatever lies between them.
inline constinit CodeRange span_without_hooks;

/// What callbacks have done in this run.
inline constinit VectorClock returned_callbacks;

void forget_modules();
void note_if_without_hooks(const dl_phdr_info& module);
bool is_without_hooks(Code code);

/// The task returns to `caller`, which is in `span_without_hooks`.
void note_return(Actor& actor, Code caller);

}  // namespace reweave::engine::memory
