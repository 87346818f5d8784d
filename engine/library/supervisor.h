// The caller's side of protocol/call.h. Failures throw std::runtime_error.
#pragma once

#include "engine/library/body.h"
#include "engine/protocol/explore_call.h"

namespace reweave::engine {

/// Forks a factory and has a campaign run on it: by the supervisor at the socket `supervisor`, or if that is
/// -1 by a new one.
Answer ask(const ExploreCall& call, const TestCall& test_call, int supervisor);

/// For a program that a supervisor started for this test alone.
[[noreturn]] void serve_and_exit(int control, const TestCall& test_call);

}  // namespace reweave::engine
