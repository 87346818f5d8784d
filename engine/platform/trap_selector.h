// The switch that decides whether system calls made outside the engine trap into it. See
// kernel/dispatch/trap.h.
#pragma once

#include <array>

namespace reweave::engine {

/// The kernel reads this byte at each system call of the worker's own thread.
inline constinit volatile bool traps_system_calls = false;

using SystemCallWords = std::array<long, 6>;
using SystemCallWatcher = long (*)(long number, const SystemCallWords& words);

/// While a snapshot needs to know of every system call, this makes those of the engine. Traps then stay on
/// wherever they can, so that it gets all others too.
inline constinit SystemCallWatcher system_call_watcher = nullptr;

}  // namespace reweave::engine
