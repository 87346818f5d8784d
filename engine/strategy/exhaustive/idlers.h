// The tasks that have made an idle iteration of a loop, and are not chosen again while it would be the same.
#pragma once

#include <array>
#include <cstdint>

#include "engine/strategy/exhaustive/loops.h"

namespace reweave::engine::exhaustive {

class Idlers {
 public:
  void begin(SearchedRun& run, History& history);

  /// The last `steps` steps were an idle iteration.
  void add(std::uint32_t steps);
  [[nodiscard]] const MoveSet& moves() const { return moves_; }
  /// Those whose next iteration might go differently.
  [[nodiscard]] MoveSet stale() const;
  void release(const MoveSet& moves) { moves_ = moves_ - moves; }

  /// Before the clock passes the idlers, each makes one more iteration outside the search. That shows whether
  /// it watches the clock, or something that has changed unseen.
  void start_check();
  [[nodiscard]] bool is_checking() const { return !unchecked_.empty(); }
  /// The task to run next. Null once the check is over, and then `gap()` is its result.
  Task* continue_check();
  [[nodiscard]] std::optional<Gap> gap() const { return gap_; }

 private:
  SearchedRun* run_ = nullptr;
  History* history_ = nullptr;
  MoveSet moves_;
  std::array<Iteration, kMaxSearchedTasks> iterations_{};

  MoveSet unchecked_;
  std::uint32_t checked_steps_ = 0;
  bool clock_was_read_ = false;
  std::optional<Gap> gap_;
};

}  // namespace reweave::engine::exhaustive
