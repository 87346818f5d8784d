// Notices a task that goes round a loop of reads which keep seeing the same values, and keeps it from hanging
// the run or drowning the trace.
//
// Skipping a switch point is always sound: it only means that nobody else ran there. So a repeating task
// makes a few ordinary steps, then steps between ever longer bursts of iterations that are no steps, and then
// rests (see core/spin.h). The bursts let a lock that spins some thousand times before it blocks reach its
// blocking path.
#pragma once

#include <array>
#include <cstdint>

#include "engine/core/task.h"
#include "engine/spin/recurrence.h"

namespace reweave::engine {

class LoopWatch {
 public:
  /// The switch point before an operation that, as things stand, will change nothing. `observation` is a hash
  /// of where the task is and what it will see.
  void before_idle(Task& task, const Operation& operation, std::uint64_t observation);

  /// The switch point before any other operation on memory.
  void before_change(Task& task, const Operation& operation);

 private:
  static constexpr std::uint32_t kLongestCycle = Recurrence::kLongestCycle;

  struct Repetition {
    std::uint32_t length = 0;
    Recurrence recurrence;  ///< Until `period` is known.
    std::uint32_t period = 0;
    std::uint32_t steps = 0;  ///< Made since `period` was found.
    std::uint32_t burst = 0;  ///< Iterations left that make no step.
    bool gets_bursts = false;
    std::uint64_t progress = 0;  ///< progress_count when the burst was granted.
  };

  void reset() { repetition_ = {}; }
  void step(Task& task, const Operation& operation);
  bool skips_alone(Task& task);
  bool repeats(std::uint64_t observation);
  void step_in_loop(Task& task, const Operation& operation);

  Repetition repetition_;
  std::uint32_t operations_ = 0;
  std::uint64_t operations_alone_ = 0;
  std::array<std::uint64_t, kLongestCycle> observations_;
};

/// What a plain access adds to TaskState::access_sum. Two series of accesses that add the same amount are
/// taken to have gone over the same addresses, and an amount below kWeightOfWrite has no write in it.
inline constexpr std::uint64_t kWeightOfWrite = std::uint64_t{1} << 48;
constexpr std::uint64_t weight_of_access(std::uintptr_t address, bool writes) {
  return static_cast<std::uint32_t>(address) + (writes ? kWeightOfWrite : 0);
}

/// Watches the plain accesses between two steps. A task that polls a plain variable makes no step by itself,
/// so the task that would set the variable, and so reveal the race, would never run.
class PollingWatch {
 public:
  /// A multiple of every number up to 8, so that a short loop fills each window alike.
  static constexpr std::int32_t kWindow = 840;

  /// Call after each kWindow accesses. May be a switch point.
  void end_window(Task& task, std::uint64_t access_sum, Code code);

 private:
  std::uint64_t step_ = 0;  ///< The task's last step, as of the last window.
  std::uint64_t access_sum_ = 0;
  std::uint64_t last_window_ = 0;
  std::uint64_t windows_ = 0;
  std::uint64_t repeats_ = 0;
};

}  // namespace reweave::engine
