// Runs a command as it would run without reweave.
#pragma once

#include <optional>

#include "replay/run/command.h"

namespace reweave::replay {

struct NativeOptions {
  std::optional<Nanoseconds> limit;  ///< It is killed after this long.
  bool leaves_processes = false;  ///< What it starts in the background lives on, as a fixture's server must.
  bool ignores_interrupts = false;
};

/// Its standard input is empty. Throws Error if it cannot be started, and Interrupted.
CommandEnd run_natively(const recorder::Launch& launch, const NativeOptions& options);

}  // namespace reweave::replay
