// A run's place on the lane's path, and the moves that are asleep there.
#pragma once

#include <cstdint>
#include <span>

#include "engine/base/containers.h"
#include "engine/strategy/exhaustive/searched_run.h"

namespace reweave::engine::exhaustive {

using namespace exploration;  // NOLINT(google-build-using-namespace): shared with the supervisor.

class Path {
 public:
  /// Starts a run. Unless the lane's path is primed, this turns it to the deepest move that is still open.
  void begin(Exploration& search);

  /// How many nodes the run has passed.
  [[nodiscard]] std::uint32_t depth() const { return depth_; }
  /// Whether the run has taken the last given move, from which on no earlier run has been here.
  [[nodiscard]] bool is_fresh() const { return depth_ >= given_; }
  /// Whether the move at a node is one that no earlier run has made.
  [[nodiscard]] bool is_new(std::uint32_t node) const { return node + 1 >= given_; }
  [[nodiscard]] bool is_full() const;

  /// Passes the next node of the given path. Returns Move::none if the run has diverged from it.
  Move follow(std::uint64_t fingerprint);
  /// Adds a node at which `move` is taken, and `wanted` are to be tried later.
  void extend(std::uint64_t fingerprint, Move move, const MoveSet& wanted);

  /// Puts to sleep the moves that were tried before the path's own at the node just passed.
  void sleep_on_siblings();
  /// Wakes the moves that conflict with a step.
  void wake_conflicting(std::span<const Touch> touches);
  void wake_all();
  [[nodiscard]] const MoveSet& asleep() const { return asleep_; }

  /// Makes the next run follow the path through the node `last`, or as far as this one was given it.
  void repeat_through(std::uint32_t last) const;
  /// Whether the lane can make another run without the supervisor.
  [[nodiscard]] bool has_next_run() const;

 private:
  void cut_after(std::uint32_t last) const;
  [[nodiscard]] std::optional<std::uint32_t> deepest_open_node() const;
  void take_next_branch() const;

  Exploration* search_ = nullptr;
  std::uint32_t given_ = 0;
  std::uint32_t depth_ = 0;
  MoveSet asleep_;
  LastingVector<const Branch*> sleepers_;
};

}  // namespace reweave::engine::exhaustive
