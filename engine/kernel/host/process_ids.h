// The IDs of processes, as the program sees them. A task's is Settings::process_id plus its number, and a
// process has that of its first task. So they repeat in a replay, and none is the ID of a real process.
#pragma once

#include "engine/core/process_table.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {

/// If not, the IDs of processes are the real ones, and children run natively.
inline bool controls_children() { return this_run().first_process_id != 0; }

inline pid_t real_process_id() { return static_cast<pid_t>(raw_syscall(SYS_getpid)); }

inline pid_t own_process_id() {
  if (has_process_table()) return this_process().entry->id;
  return controls_children() ? this_run().first_process_id : real_process_id();
}

/// Stands for the parent of the first process, and for its session.
inline pid_t outside_process_id() { return this_run().first_process_id - 1; }

/// What the program is to see of an ID that the kernel has given.
inline pid_t visible_id(pid_t real_id) {
  if (const ProcessEntry* entry = find_real_process(real_id)) return entry->id;
  return real_id == real_process_id() ? own_process_id() : real_id;
}

}  // namespace reweave::engine
