// What the rest of the kernel knows of the processes that run beside the bubble. kernel/process/ keeps it up
// to date.
#pragma once

#include <cstdint>

#include <sys/types.h>
#include "engine/core/state.h"

namespace reweave::engine {

struct OtherProcesses {
  std::uint32_t started = 0;
  std::uint32_t newest_running = 0;  ///< Counted from 1 in the order of starting. 0 if none is running.
  /// Has a task wait for them, and pass on their signals and connections. Set once there is one.
  bool (*watch)() = nullptr;
  Task* leak_checker = nullptr;  ///< While LeakSanitizer is checking, the task that waits for its tracer.
  pid_t leak_tracer = 0;
};

inline OtherProcesses& other_processes() { return *this_run().other_processes; }

/// In this run.
inline std::uint32_t children_started() { return other_processes().started; }
/// Whether a child is known to be running that was not among the `first` to start.
inline bool has_children_since(std::uint32_t first) { return other_processes().newest_running > first; }

}  // namespace reweave::engine
