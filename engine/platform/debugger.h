// The two symbols that a debugger finds by name, and the layout in which it reads them.
#pragma once

#include <array>
#include <cstdint>

#include "engine/platform/processor.h"

namespace reweave::engine {

/// Where a parked task will go on. All zero until it has first been switched from.
struct ParkedRegisters {
  std::uint64_t code;
  std::uint64_t stack;
  std::uint64_t thread;
  std::array<std::uint64_t, kCalleeSavedRegisters.size()> preserved;
};

/// replay/commands/gdb/reweave_probe.py reads this as a row of 64-bit words, so that it works with a stripped
/// engine.
struct Probe {
  // The debugger writes these four. It is always offered a stop at step 0, when the run starts.
  std::uint64_t stop_at_step = 0;
  std::uint64_t stop_at_switch = 0;
  std::uint64_t is_muted = 0;      ///< The user has seen the output before.
  std::uint64_t follows_fork = 0;  ///< Its answer to `forked_task`: it will go with the child.

  std::uint64_t step = 0;
  std::uint64_t task = 0;
  std::uint64_t switched_at = 0;      ///< The step at which `task` was switched to.
  std::uint64_t switched_before = 0;  ///< The step of the switch before that.
  std::uint64_t ended = 0;
  std::uint64_t ending = 0;

  std::uint64_t process_ended = 0;  ///< With `ended`: only this process has, and the run goes on.
  std::uint64_t forked_task = 0;    ///< Set only for a stop just before a fork: the child's task.
  std::uint64_t own_task = 0;       ///< The one on whose stack this process stands.
  const void* process = nullptr;    ///< This one, as a Task has it.
  std::uint64_t task_count = 0;
  const void* tasks = nullptr;  ///< Pointers to each Task by TaskId, like `registers`. Null once finished.
  const ParkedRegisters* registers = nullptr;

  // Where things are in a Task, and in an Object.
  std::uint64_t op_offset = 0;
  std::uint64_t object_offset = 0;
  std::uint64_t ready_index_offset = 0;
  std::uint64_t outside_offset = 0;
  std::uint64_t process_offset = 0;
  std::uint64_t object_id_offset = 0;
};

extern "C" {
[[gnu::visibility("default")]] extern Probe reweave_probe;

/// The debugger's breakpoint. Call it on the stack of the task whose step is next, or that ended the run.
[[gnu::visibility("default")]] void reweave_probe_stop();
}

}  // namespace reweave::engine
