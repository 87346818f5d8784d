// A replay under gdb. The program runs its bubble directly, with no fork and no watchdog, so breakpoints
// and stepping work as in any other process. The modules in gdb/ add the commands for tasks and for
// going backwards.
#pragma once

#include <string>
#include <vector>

#include "replay/run/session.h"
#include "replay/schedule/source.h"

namespace reweave::replay {

struct DebugOptions {
  StepNumber at = StepNumber::none;   ///< Stop just before this step, rather than at the ending.
  std::vector<std::string> commands;  ///< For gdb, after the first stop.
  bool batch = false;                 ///< Quit after those.
  bool keep_output_clear = false;     ///< gdb and the program write to standard error only.
};

/// `recording` is a fresh replay of the factory's program. gdb starts that program as the command did, with
/// its arguments, folder and environment. Returns gdb's exit status once it has quit. Throws recorder::Error.
int debug(Factory& factory, const recorder::Recording& recording, const DebugOptions& options);

}  // namespace reweave::replay
