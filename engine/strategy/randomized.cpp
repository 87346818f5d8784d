#include "engine/strategy/randomized.h"

#include <bit>

namespace reweave::engine {
namespace {

/// A kind of departure is turned on in one run of this many.
constexpr std::uint64_t kRunsPerDepartingRun = 3;

std::uint8_t draw_allowance(RandomSource& random, ChoiceKind kind) {
  if (random.below(kRunsPerDepartingRun) != 0) return 0;
  std::uint8_t allowance = 1;
  while (allowance < traits_of(kind).most_in_run && random.below(2) != 0) ++allowance;
  return allowance;
}

}  // namespace

Randomized::Randomized(RunView& run, const Plan& plan, std::uint64_t seed) : run_(run), random_(seed) {
  left_[raw(ChoiceKind::spurious_wakeup)] = draw_allowance(random_, ChoiceKind::spurious_wakeup);
  // Some runs make their departures at once, and others save them for any point in the run.
  odds_bits_ = static_cast<std::uint32_t>(1 + random_.below(std::bit_width(plan.length | 8)));
  // These have generators of their own, so that a new kind changes no run of a program that never meets it.
  for (const ChoiceTraits& traits : kChoiceTraits) {
    if (traits.role != ChoiceRole::departure || traits.is_between_steps) continue;
    RandomSource own(fold(seed, raw(traits.kind)));
    left_[raw(traits.kind)] = draw_allowance(own, traits.kind);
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

Task* Randomized::draw_sleeper(const Candidates& from) {
  if (!draws_departure(ChoiceKind::spurious_wakeup)) return nullptr;
  return from.may_wake_spuriously[random_.below(from.may_wake_spuriously.size())];
}

}  // namespace reweave::engine
