#include "engine/strategy/exhaustive/walk.h"

#include <algorithm>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/protocol/exploration.h"

namespace reweave::engine::exhaustive {
namespace {

constexpr std::uint64_t kCalmSteps = 4096;
constexpr std::uint32_t kSwitchBits = 2;

/// Most failures need no more preemptions than this.
constexpr std::uint32_t kMostWalkPreemptions = 3;

class Walk final : public Picker {
 public:
  Walk(const Plan& plan, std::uint64_t seed)
      : random_(seed),
        left_(std::min<std::uint64_t>(plan.parameter, 1 + random_.below(kMostWalkPreemptions))),
        odds_(std::max<std::uint64_t>(plan.length / (left_ + 1), 1)) {}

  Task& pick(Task* running) override {
    if (lane().outcome.steps > exploration::kMaxDepth) return finisher_.pick(running);
    const bool may_stay = running != nullptr && !running->yielding;
    if (may_stay && (left_ == 0 || bubble().ready.size() == 1 || random_.below(odds_) != 0)) return *running;
    Task& next = *bubble().ready[random_.below(bubble().ready.size())];
    if (may_stay && &next != running) --left_;
    return next;
  }

  std::uint32_t choose(Task& /*task*/, ChoiceKind /*kind*/, std::uint32_t alternatives) override {
    return static_cast<std::uint32_t>(random_.below(alternatives));
  }

 private:
  RandomSource random_;
  std::uint64_t left_;
  std::uint64_t odds_;
  Finisher finisher_;
};

}  // namespace

/// It preempts at random, since any rhythm could fall in step with a loop and starve what the loop waits for.
Task& Finisher::pick(Task* running) {
  const bool is_calm = ++steps_ < kCalmSteps;
  if (running != nullptr && !running->yielding && (is_calm || !random_.once_in_power_of_two(kSwitchBits))) {
    return *running;
  }
  return **std::ranges::min_element(bubble().ready, {}, &Task::last_step);
}

void Finisher::expect_spinners() { steps_ = kCalmSteps; }

Picker& make_walk(const Plan& plan, std::uint64_t seed) { return make_for_run<Walk>(plan, seed); }

}  // namespace reweave::engine::exhaustive
