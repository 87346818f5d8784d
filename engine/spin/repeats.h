// This folder notices that a task is in a waiting loop. core/spin.h has the policy for what happens then.
//
// A loop gives itself away by what recurs in it (recurrence.h), and stronger evidence allows more:
//
//   Evidence                              Allows                 Where
//   the same fruitless call, many times   giving way             this file
//   the same loads and values             giving way             loop_watch.h with hooks, polling.h without
//   the same registers and locals         skipping iterations    polling.h
//   the same registers and all memory     a hang, and cutting    polling.h, locked_polling.h and exhaustive
//                                         the iteration out      search, all through state_hash.h
//   no branch on anything that changes    a hang                 loop_analysis.h
#pragma once

#include <cstdint>

#include "engine/core/task.h"

namespace reweave::engine {

/// Call after a failed try-lock or the like, and clear `task.misses` after a success. A run of them is a
/// spin.
void note_miss(Task& task, Code code);

/// take_clock_reading, for a task that asks the time. One that does nothing else is treated as spinning.
VirtualTime read_clock(Task& task, Code code);
bool reading_clock_may_switch(const Task& task);

/// The task has looked at a file, for which `target` stands, without a step. Doing only that is a spin.
void note_look(Task& task, std::uint64_t target, Code code);

/// How often a task has begun to spin at this place, with this time.
std::uint32_t count_wait_at(Code code);

}  // namespace reweave::engine
