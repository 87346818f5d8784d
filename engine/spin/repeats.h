// This folder notices that a task is in a waiting loop. core/spin.h says what the scheduler then does.
//
// A loop gives itself away by what it repeats:
//
//   sched_yield                       needs no detector: the call is a spin
//   a try-lock or a poll that fails   note_miss
//   reading the clock                 read_clock
//   looking at one file               note_look
//   loads of atomics                  LoopWatch, in loop_watch.h
//   plain loads                       PollingWatch, in loop_watch.h
//
// Exhaustive search may skip no step on a guess, so it compares whole states instead. That needs its record
// of the run: see loops.h, idlers.h and livelocks.h in strategy/exhaustive.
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
