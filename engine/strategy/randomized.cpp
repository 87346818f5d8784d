#include "engine/strategy/randomized.h"

#include <bit>

namespace reweave::engine {
namespace {

/// A kind of departure is turned on in one run of this many.
constexpr std::uint64_t kRunsPerDepartingRun = 3;

/// After a stale read, each of the task's next so many reads may be stale too.
constexpr std::uint8_t kReadsWhileBehind = 4;

std::uint8_t draw_allowance(RandomSource& random, ChoiceKind kind) {
  // A stale read rescues no task, so it can be on in all the other runs instead.
  if ((random.below(kRunsPerDepartingRun) == 0) == (kind == ChoiceKind::stale_read)) return 0;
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

/// A processor that is behind on one atomic tends to be behind on others, and many bugs need that: the reader
/// of a sequence lock must miss a field and then the new version. It also tends to see what it saw last,
/// which is the oldest value that it may.
std::uint32_t Randomized::choose_stale_read(const Task& task, std::uint32_t alternatives) {
  if (task.id == task_behind_ && reads_behind_ != 0) {
    --reads_behind_;
    if (random_.below(2) == 0) return 0;
  } else {
    if (!draws_departure(ChoiceKind::stale_read)) return 0;
    // Only once in a run, so that its stale reads stay few.
    if (task_behind_ == TaskId::none) {
      task_behind_ = task.id;
      reads_behind_ = kReadsWhileBehind;
    }
  }
  return random_.below(2) == 0 ? alternatives - 1
                               : 1 + static_cast<std::uint32_t>(random_.below(alternatives - 1));
}

std::uint32_t Randomized::choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) {
  if (kind == ChoiceKind::stale_read) return choose_stale_read(task, alternatives);
  if (traits_of(kind).role == ChoiceRole::even)
    return static_cast<std::uint32_t>(random_.below(alternatives));
  return draws_departure(kind) ? 1 + static_cast<std::uint32_t>(random_.below(alternatives - 1)) : 0;
}

Task* Randomized::draw_sleeper(const Candidates& from) {
  if (!draws_departure(ChoiceKind::spurious_wakeup)) return nullptr;
  return from.may_wake_spuriously[random_.below(from.may_wake_spuriously.size())];
}

}  // namespace reweave::engine
