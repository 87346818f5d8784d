// Loops in code without hooks, once the watchdog has found one and made its loads switch points.
//
// Such a load makes a step only when the task comes round to it and sees the same value again. The task then
// gives way. Each visit costs microseconds, and the same instruction may serve a computation of a billion
// iterations, as a getter or a flag that cancels it does. So the evidence decides what else happens:
//
//   the word is unchanged     The task gives way 64 times. Then the load runs natively until the next step.
//   its locals recur too      It goes on giving way, and free spins pass without being made, as does time.
//   all memory recurs too     It may be called a hang.
//
// A loop that counts its turns never recurs. While it runs natively the watchdog samples it again, and either
// shows that no branch depends on the count (loop_analysis.h), or sees how long it has run. That is kept as a
// fact of the campaign, and later runs let as much virtual time pass before they run the loop natively.
#pragma once

#include <cstdint>

#include "engine/core/task.h"

namespace reweave::engine {

/// A task is about to execute an instruction that may be polling.
struct Poll {
  std::uintptr_t address = 0;
  std::uint64_t value = 0;
  std::uint64_t registers = 0;  ///< A hash of them.
  std::uintptr_t stack_pointer = 0;
};

/// May be a switch point. Returns false if the instruction is to be muted: it then runs natively until
/// `unmute` is called, which must undo that for all such instructions.
bool before_polled(Task& task, const Operation& operation, const Poll& poll, void (*unmute)());

/// How long a loop is known to last: not at all, 40 ms doubled for each further level, or until it is ended.
enum class WaitLevel : std::uint8_t { none, shortest, endless = 31 };

constexpr Nanoseconds duration_of(WaitLevel level) {
  if (level == WaitLevel::none) return {};
  return level == WaitLevel::endless ? Nanoseconds::max()
                                     : std::chrono::milliseconds(20) * (std::int64_t{1} << raw(level));
}

// The rest is for the watchdog's samples. They may allocate, so the task must be in the program's own code.

/// Whether before_polled has let the task's present loop run natively, and the level that it had then.
bool runs_natively(const Task& task);
WaitLevel known_level(const Task& task);

/// The loop that the task is in lasts at least this long. It is to be watched again.
void grant_level(Task& task, WaitLevel level);

/// No branch of the task's loop depends on anything that the loop changes.
void note_endless_loop(Task& task);

}  // namespace reweave::engine
