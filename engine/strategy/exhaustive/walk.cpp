#include "engine/strategy/exhaustive/walk.h"

#include <algorithm>

#include "engine/protocol/exploration.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine::exhaustive {
namespace {

constexpr std::uint64_t kStepsBeforePreempting = 4096;
constexpr std::uint32_t kSwitchBits = 2;

/// Most failures need no more preemptions than this.
constexpr std::uint32_t kMostWalkPreemptions = 3;
constexpr std::uint32_t kMostWalkDepartures = 2;

class Walk final : public Picker {
 public:
  Walk(const RunView& run, const Plan& plan, std::uint64_t seed)
      : run_(run),
        random_(seed),
        left_(std::min<std::uint64_t>(plan.parameter, 1 + random_.below(kMostWalkPreemptions))),
        odds_(std::max<std::uint64_t>(plan.length / (left_ + 1), 1)) {}

  Task& pick(const Candidates& from, Task* current) override {
    if (run_.steps() > exploration::kMaxDepth) return finisher_.pick(from, current);
    const bool may_stay = current != nullptr && !current->yielding;
    if (may_stay && (left_ == 0 || from.ready.size() == 1 || random_.below(odds_) != 0)) return *current;
    Task& next = *from.ready[random_.below(from.ready.size())];
    if (may_stay && &next != current) --left_;
    return next;
  }

  std::uint32_t choose(Task& /*task*/, ChoiceKind kind, std::uint32_t alternatives) override {
    if (traits_of(kind).role == ChoiceRole::departure) {
      // The user's bounds are on the kinds that the search covers.
      if (traits_of(kind).is_searched || departures_left_ == 0 || random_.below(odds_ + 1) != 0) return 0;
      --departures_left_;
      return 1 + static_cast<std::uint32_t>(random_.below(alternatives - 1));
    }
    return static_cast<std::uint32_t>(random_.below(alternatives));
  }

 private:
  const RunView& run_;
  RandomSource random_;
  std::uint64_t left_;
  std::uint64_t odds_;
  std::uint32_t departures_left_ = kMostWalkDepartures;
  Finisher finisher_;
};

}  // namespace

/// It preempts at random, since any rhythm could fall in step with a loop and starve what the loop waits for.
Task& Finisher::pick(const Candidates& from, Task* current) {
  const bool is_early = ++steps_ < kStepsBeforePreempting;
  if (current != nullptr && !current->yielding && (is_early || !random_.once_in_power_of_two(kSwitchBits))) {
    return *current;
  }
  return **std::ranges::min_element(from.ready, {}, &Task::last_step);
}

void Finisher::expect_spinners() { steps_ = kStepsBeforePreempting; }

}  // namespace reweave::engine::exhaustive

namespace reweave::engine {

Picker& make_bounded_walk(const RunView& run, const Plan& plan, std::uint64_t seed) {
  return make_for_run<exhaustive::Walk>(run, plan, seed);
}

}  // namespace reweave::engine
