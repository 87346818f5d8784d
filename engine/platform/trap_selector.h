// The switch that decides whether system calls made outside the engine trap into it. See
// kernel/dispatch/trap.h.
#pragma once

namespace reweave::engine {

/// The kernel reads this byte at each system call of the worker's own thread.
inline constinit volatile bool traps_system_calls = false;

}  // namespace reweave::engine
