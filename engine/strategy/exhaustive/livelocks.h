// Finds cycles in which tasks refuse each other's try-locks, back off, and end up where they began, as two
// calls of std::lock can for ever.
//
// As for an idle iteration, the evidence is that the registers of each task that moved, and all of the
// program's memory, are as they were. The shortest schedule with any result has no such cycle, in any
// equivalent order.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "engine/base/containers.h"
#include "engine/strategy/exhaustive/history.h"

namespace reweave::engine::exhaustive {

class LivelockFinder {
 public:
  void begin(SearchedRun& run, const History& history);

  /// Whether the last step completed a cycle. Call for each step, on its task's own stack, once the step is
  /// in the history and the task has announced the next.
  bool after_step(const Task& task);

  /// The last step did something that no hash shows.
  void interrupt();

 private:
  struct Visit {
    StepIndex end = 0;  ///< Of the history.
    std::optional<std::uint64_t> memory;
  };

  [[nodiscard]] bool leaves_holds_alone(StepIndex first) const;

  SearchedRun* run_ = nullptr;
  const History* history_ = nullptr;
  StepIndex since_ = 0;
  MoveSet refused_;
  /// For each task that has moved since the first refusal, a hash of where it stands. Otherwise 0.
  std::array<std::uint64_t, kMaxSearchedTasks> positions_{};
  Map<Visit> visits_;
};

}  // namespace reweave::engine::exhaustive
