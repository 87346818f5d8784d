// The processes of a run. The table is made at the first fork or exec, so most runs have none.
#pragma once

#include <sys/types.h>

#include <atomic>

#include "engine/core/state.h"

namespace reweave::engine {

enum class ProcessState : std::uint8_t {
  running,
  executing,  ///< It has called exec, and the engine has yet to start in the new program.
  external,   ///< It runs natively, and has no tasks.
  zombie,
  reaped,
};

/// What all processes of a run know of one of them. What only it needs is in its Process.
struct ProcessEntry {
  pid_t id = 0;  ///< As the program sees it, like `group` and `session`.
  pid_t real_id = 0;
  pid_t group = 0;
  pid_t session = 0;
  ProcessState state = ProcessState::running;
  ProcessEntry* parent = nullptr;  ///< Null for the first process, and for an orphan.
  Task* main_task = nullptr;       ///< The one whose thread ID is `id`. Null once that has finished.
  Object object;                   ///< Of its first task, which stands for the process in a trace.
  std::uint32_t executions = 0;    ///< How often it has called exec.
  DescriptorTable* descriptors = nullptr;
  std::atomic<std::uint32_t> has_baton = 0;  ///< A futex. See baton.h.

  // What its parent can learn by waiting: CLD_EXITED or the like, or 0, and the status or signal.
  int change = 0;
  int change_status = 0;
  TaskQueue waiters;                   ///< Its tasks that wait for a child.
  Task* suspended_parent = nullptr;    ///< The caller of vfork, until this process executes or ends.
  Gate unstopped;                      ///< Closed by SIGSTOP and the like.
  Vector<Description*> process_files;  ///< From pidfd_open.
  int parent_death_signal = 0;
  bool is_subreaper = false;
  bool has_left_run = false;  ///< It is or was external.

  [[nodiscard]] bool has_ended() const { return state >= ProcessState::zombie; }
};

struct ProcessTable {
  Vector<ProcessEntry*> entries;  ///< Those that have not been reaped, oldest first.
  Map<ProcessEntry*> by_real_id;  ///< The latest to have had each.
  Vector<pid_t> real_zombies;     ///< For the first process to reap: it is the real parent of all.
  Vector<std::uint64_t> images;   ///< By Process::image, a hash of the modules and their addresses.
  const struct Handover* handover = nullptr;  ///< From the process that is executing.
};

/// Whether the run's memory is shared, and there is a table.
inline bool has_process_table() { return this_process().entry != nullptr; }

inline ProcessTable& process_table() { return *this_run().process_table; }

/// The one that began the run, and whose end is the run's.
inline ProcessEntry& first_process() { return *process_table().entries[0]; }

/// Null unless a process that has not been reaped has that ID.
inline ProcessEntry* find_process(pid_t id) {
  if (!has_process_table()) return nullptr;
  for (ProcessEntry* entry : process_table().entries) {
    if (entry->id == id) return entry;
  }
  return nullptr;
}

/// Null unless a process of the run has had that real ID.
inline ProcessEntry* find_real_process(pid_t real_id) {
  if (!has_process_table()) return nullptr;
  ProcessEntry* const* found = process_table().by_real_id.find(static_cast<std::uint64_t>(real_id));
  return found != nullptr ? *found : nullptr;
}

}  // namespace reweave::engine
