// What the workers of one call of reweave::explore do.
#pragma once

#include <string>

#include "engine/worker/start.h"
#include "reweave/detail/abi.h"

namespace reweave::engine {

/// A test, and how its workers are to be prepared.
struct TestCall {
  const reweave_test* test = nullptr;
  void (*prepare_framework)() = nullptr;
  bool isolated = false;
};

/// Makes this process, a fresh fork, the factory of the supervisor at `control`.
[[noreturn]] void become_factory(int control, TestCall test_call);

/// Makes one run in this very process, for a debugger.
[[noreturn]] void run_directly(const std::string& lane_path, TestCall test_call);

}  // namespace reweave::engine
