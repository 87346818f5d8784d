// Instrumented functions that a module without hooks calls.
//
// Such a module may take a reference to an object, call the program with it and drop it again, which leaves
// the count as instrumented code last saw it. So all callbacks that have returned are taken to come before
// whoever then counts something down to zero.
#pragma once

#include <link.h>

#include <cstdint>

#include "engine/memory/globals.h"
#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

void forget_modules();
void note_if_without_hooks(const dl_phdr_info& module);
bool is_without_hooks(Code code);

/// The task returns to `caller`, which is in `span_without_hooks`.
void note_return(TaskState& self, Code caller);

}  // namespace reweave::engine::memory
