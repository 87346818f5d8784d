// What the workers of one call of reweave::explore do.
#pragma once

#include <functional>
#include <string>

#include "engine/worker/start.h"
#include "reweave/explore.h"

namespace reweave::engine {

struct Subject {
  const detail::Test* test = nullptr;
  const std::function<void()>* setup = nullptr;
  void (*prepare_framework)() = nullptr;
  bool isolated = false;
};

/// Makes this process, a fresh fork, the factory of the supervisor at `control`.
[[noreturn]] void become_factory(int control, Subject subject);

/// Makes one run in this very process, for a debugger.
[[noreturn]] void run_directly(const std::string& lane_path, Subject subject);

}  // namespace reweave::engine
