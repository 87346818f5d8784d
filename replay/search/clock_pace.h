// Decides which runs of a campaign get a hurried clock (see engine/core/spin.h).
//
// At the native pace, threads that keep busy until a one-second sleep ends take ten million turns in every
// run. Threads that have that much work to do look the same, and a hurried clock would end their timeouts
// early. An experiment tells the two apart: only a program that waits for time gets shorter when the clock is
// hurried. Even then the native pace keeps half of the turns, as the program may do both.
#pragma once

#include <cstdint>

#include "engine/protocol/lane.h"

namespace reweave::replay {

class ClockPace {
 public:
  /// Sets the pace of the next batch, and returns how many of the `wanted` runs it may make.
  std::uint64_t choose(Settings& settings, std::uint64_t wanted) const;

  void learn(const Settings& settings, const Tally& tally);

  /// A hurried run has failed where the native pace passes.
  void never_hurry() { may_hurry_ = false; }

 private:
  struct Cost {
    std::uint64_t runs = 0;
    std::uint64_t turns = 0;

    [[nodiscard]] std::uint64_t per_run() const { return runs != 0 ? turns / runs : 0; }
  };

  Cost native_;
  Cost hurried_;
  bool has_moved_clock_ = false;
  bool may_hurry_ = true;
};

}  // namespace reweave::replay
