#include "engine/strategy/search.h"

#include <bit>

#include "engine/core/state.h"

namespace reweave::engine {
namespace {

/// Most runs have no spurious wakeup, since one can rescue a task whose wakeup was lost.
constexpr std::uint64_t kRunsPerSpuriousRun = 3;
constexpr std::uint64_t kMostDepartures = 2;

/// Lateness that is aimed at no timer lasts from a millisecond to 2^15 of them.
constexpr std::uint64_t kLatenessDoublings = 16;

}  // namespace

Search::Search(const Plan& plan, std::uint64_t seed) : random_(seed) {
  if (random_.below(kRunsPerSpuriousRun) == 0) {
    spurious_left_ = static_cast<std::uint32_t>(1 + random_.below(kMostDepartures));
  }
  if (settings().clock == Clock::late)
    late_left_ = static_cast<std::uint32_t>(random_.below(kMostDepartures + 1));
  // Some runs spend their departures at once, and others save them for any point in the run.
  odds_bits_ = static_cast<std::uint32_t>(1 + random_.below(std::bit_width(plan.length | 8)));
}

Task* Search::draw_departure() {
  const bool time_matters = lane().outcome.has(trait::kUsedTimers) && !bubble().closing;
  if (late_left_ != 0 && time_matters && random_.once_in_power_of_two(odds_bits_)) run_late();
  if (spurious_left_ == 0 || bubble().may_wake_spuriously.empty() ||
      !random_.once_in_power_of_two(odds_bits_))
    return nullptr;
  --spurious_left_;
  return bubble().may_wake_spuriously[random_.below(bubble().may_wake_spuriously.size())];
}

/// An event loop shows the engine only its first timer, so lateness must sometimes go past all that are
/// known.
void Search::run_late() {
  --late_left_;
  const bool aimed = next_deadline() != kNever && random_.below(4) != 0;
  const Nanoseconds delay = std::chrono::milliseconds(std::int64_t{1} << random_.below(kLatenessDoublings));
  move_clock(aimed ? next_deadline() : deadline_after(delay), ClockMove::late);
}

}  // namespace reweave::engine
