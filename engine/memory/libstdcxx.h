// libstdc++.so has no hooks, yet instrumented code leaves some of its accesses and some of its order to it.
#pragma once

#include "engine/memory/actor.h"

namespace reweave::engine::memory {

/// For instrumented_site: where instrumented code called a member of std::string, if that is what it is
/// doing.
Code string_call_in_progress(const Actor& actor, CallFrame call);

/// Where in instrumented code a call of memcpy, free or the like comes from. Null if it is the business of a
/// library without hooks, whose accesses must not count because its atomics do not.
[[gnu::always_inline]] inline Code instrumented_site(const Actor& actor, CallFrame call) {
  return actor.calls.made(call) ? call.code : string_call_in_progress(actor, call);
}

/// CallFrame before any of the above. Only the first call does anything.
void meet_libstdcxx();

}  // namespace reweave::engine::memory
