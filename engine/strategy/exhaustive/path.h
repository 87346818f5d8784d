// A run's place on the lane's path, and the moves that are asleep there.
#pragma once

#include <cstdint>
#include <span>

#include "engine/base/containers.h"
#include "engine/core/log.h"
#include "engine/protocol/exploration.h"

namespace reweave::engine::exhaustive {

using namespace exploration;  // NOLINT(google-build-using-namespace): the two are halves of one vocabulary.

inline Exploration& search() { return exploration_in(lane()); }
inline Node& node_at(std::uint32_t index) { return search().nodes.items[index]; }
inline Branch& branch_at(std::uint32_t index) {
  return search().branches.items[node_at(index).branches_end - 1];
}

class Path {
 public:
  /// Starts a run. Unless the lane's path is primed, this turns it to the deepest move that is still open.
  void begin();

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
  void disturb(std::span<const Touch> touches);
  void wake_all();
  [[nodiscard]] const MoveSet& asleep() const { return asleep_; }

  /// Makes the next run follow the path through the node `last`, or as far as this one was given it.
  void repeat_through(std::uint32_t last) const;

 private:
  std::uint32_t given_ = 0;
  std::uint32_t depth_ = 0;
  MoveSet asleep_;
  LastingVector<const Branch*> sleepers_;
};

/// Whether the lane can make another run without the supervisor.
bool has_next_run();

}  // namespace reweave::engine::exhaustive
