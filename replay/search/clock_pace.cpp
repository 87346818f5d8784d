#include "replay/search/clock_pace.h"

#include <algorithm>

namespace reweave::replay {
namespace {

/// Fewer turns than this take a few milliseconds, as starting a run does, so hurrying would gain little.
constexpr std::uint64_t kTurnsWorthHurrying = 1 << 17;

}  // namespace

std::uint64_t ClockPace::choose(Settings& settings, std::uint64_t wanted) const {
  const bool is_long = has_moved_clock_ && native_.per_run() >= kTurnsWorthHurrying;
  if (!may_hurry_ || !is_long || hurried_.per_run() > native_.per_run() / 2) return wanted;
  if (hurried_.turns >= native_.turns) return 1;
  settings.patience = kHurried;
  return hurried_.runs != 0 ? wanted : 1;
}

void ClockPace::learn(const Settings& settings, const Tally& tally) {
  Cost& cost = settings.hurries_clock() ? hurried_ : native_;
  cost.runs += tally.runs;
  cost.turns += tally.steps + tally.free_spins;
  has_moved_clock_ = has_moved_clock_ || (tally.traits & trait::kPassedSpinners) != 0;
}

}  // namespace reweave::replay
