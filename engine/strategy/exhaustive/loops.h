// Finds iterations of a loop that change nothing, and remembers the tasks that have made one.
//
// Nothing is guessed from what a loop looks like. An iteration is idle if a task, running alone, comes back
// to the same operation with its registers and all of the program's memory as they were. Cutting such an
// iteration out of a schedule leaves a schedule with the same result, so what comes after one need not be
// searched.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/base/containers.h"
#include "engine/strategy/exhaustive/history.h"

namespace reweave::engine::exhaustive {

/// Whether all the operands of an operation are in what spin/state_hash.h hashes.
bool may_begin_iteration(Op op);

/// A hash of a task's pending operation, with its object and its place in the code.
std::uint64_t position_of(const Task& task);

/// 1 if the step took a lock or a semaphore, and -1 if it gave one back.
int change_in_holds(const Step& step);

class LoopFinder {
 public:
  struct Finding {
    std::uint32_t idle_steps = 0;  ///< How many of the last steps were an idle iteration.
    /// The loop is new to the search. With that knowledge, a run would find it idle in an earlier iteration.
    bool is_new = false;
  };

  void begin(SearchedRun& run, const History& history);

  /// Whether before_step has anything to do.
  bool wants_to_see(const Task& task);
  /// Call on the task's own stack.
  void before_step(const Task& task);
  /// Call on the task's own stack, once its step is in the history and it has announced the next.
  Finding after_step(const Task& task);

  /// The last step did something that no hash shows, such as waking a task.
  void interrupt();
  /// The first step of the running task's uninterrupted stretch.
  [[nodiscard]] StepIndex stretch() const { return stretch_; }

 private:
  /// The last time that a task stood at an operation with certain locals.
  struct Visit {
    StepIndex step = 0;
    std::uint32_t repeats = 0;
    std::optional<std::uint64_t> memory;
  };

  [[nodiscard]] bool is_balanced(StepIndex first) const;
  [[nodiscard]] bool is_known(std::uint64_t place) const;
  bool learn(std::uint64_t place, StepIndex first);

  SearchedRun* run_ = nullptr;
  const History* history_ = nullptr;
  TaskId task_{};
  StepIndex stretch_ = 0;
  std::uint32_t early_hashes_ = 0;
  Map<StepIndex> last_seen_;
  Map<StepIndex> last_hashed_;
  Map<Visit> visits_;
};

/// An idle iteration, as a range of the history.
struct Iteration {
  StepIndex begin = 0;
  StepIndex end = 0;
};

/// Whether another task has since written to something that the iteration touched.
bool is_stale(const History& history, Iteration iteration);

/// Whether the iteration touched anything at all. If not, the task waits for something that cannot be seen.
bool is_visible(const History& history, Iteration iteration);

}  // namespace reweave::engine::exhaustive
