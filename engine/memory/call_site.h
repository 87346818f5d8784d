// Decides whether the accesses of a library function count, by who called it.
#pragma once

#include "engine/memory/task_state.h"

namespace reweave::engine::memory {

/// For a call that a member of std::string makes: where instrumented code called that member, or null.
Code string_call_in_progress(const TaskState& self, CallFrame call);

/// Where in instrumented code a call of memcpy, free or the like comes from. Null if it is the business of a
/// library without hooks, whose accesses are not checked.
[[gnu::always_inline]] inline Code instrumented_site(const TaskState& self, CallFrame call) {
  if (self.calls.made(call)) return call.code;
  return detector_cache().string_code.has(call.code) ? string_call_in_progress(self, call) : nullptr;
}

}  // namespace reweave::engine::memory
