#include "engine/strategy/randomized.h"

#include <bit>

namespace reweave::engine {
namespace {

/// A kind of departure is turned on in one run of this many.
constexpr std::uint64_t kRunsPerDepartingRun = 3;
constexpr std::uint64_t kMostDepartures = 2;

/// A late clock that aims at no timer is late by a millisecond, doubled up to 15 times.
constexpr std::uint64_t kLatenessDoublings = 16;

std::uint8_t draw_allowance(RandomSource& random) {
  return random.below(kRunsPerDepartingRun) == 0
             ? static_cast<std::uint8_t>(1 + random.below(kMostDepartures))
             : 0;
}

}  // namespace

Randomized::Randomized(RunView& run, const Plan& plan, std::uint64_t seed) : run_(run), random_(seed) {
  left_[raw(ChoiceKind::spurious_wakeup)] = draw_allowance(random_);
  // A late clock has been asked for, so most runs use it.
  if (run.settings().clock == Clock::late)
    left_[raw(ChoiceKind::late_timer)] = static_cast<std::uint8_t>(random_.below(kMostDepartures + 1));
  // Some runs make their departures at once, and others save them for any point in the run.
  odds_bits_ = static_cast<std::uint32_t>(1 + random_.below(std::bit_width(plan.length | 8)));
  // These have generators of their own, so that a new kind changes no run of a program that never meets it.
  for (const ChoiceTraits& traits : kChoiceTraits) {
    if (traits.role != ChoiceRole::departure || traits.is_between_steps) continue;
    RandomSource own(fold(seed, raw(traits.kind)));
    left_[raw(traits.kind)] = draw_allowance(own);
  }
}

bool Randomized::draws_departure(ChoiceKind kind) {
  if (left_[raw(kind)] == 0 || !random_.once_in_power_of_two(odds_bits_)) return false;
  --left_[raw(kind)];
  return true;
}

std::uint32_t Randomized::choose(Task& /*task*/, ChoiceKind kind, std::uint32_t alternatives) {
  if (traits_of(kind).role == ChoiceRole::even)
    return static_cast<std::uint32_t>(random_.below(alternatives));
  return draws_departure(kind) ? 1 + static_cast<std::uint32_t>(random_.below(alternatives - 1)) : 0;
}

Task* Randomized::depart_between_steps(const Candidates& from) {
  const bool time_matters = run_.outcome().has(trait::kUsedTimers) && !run_.is_closing();
  if (time_matters && draws_departure(ChoiceKind::late_timer)) run_late();
  if (from.may_wake_spuriously.empty() || !draws_departure(ChoiceKind::spurious_wakeup)) return nullptr;
  return from.may_wake_spuriously[random_.below(from.may_wake_spuriously.size())];
}

/// An event loop shows the engine only its first timer, so the clock must sometimes go past all that are
/// known.
void Randomized::run_late() {
  const bool aims_at_timer = run_.next_deadline() != kNever && random_.below(4) != 0;
  const Nanoseconds delay = std::chrono::milliseconds(std::int64_t{1} << random_.below(kLatenessDoublings));
  run_.move_clock(aims_at_timer ? run_.next_deadline() : run_.deadline_after(delay), ClockMove::late);
}

}  // namespace reweave::engine
