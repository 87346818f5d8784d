// A random walk: any ready task, each as likely as the next. It departs from that only where it mostly stays:
// at minor points, and at the first operation of a task that has just started or woken. Choosing that task
// did nothing that others can see, so a second draw would only make it less likely to act than they are.
#include <bit>

#include "engine/strategy/randomized.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

constexpr std::uint32_t kMinorSwitchBits = 3;

class Random final : public Randomized {
 public:
  Random(RunView& run, const Plan& plan, std::uint64_t seed) : Randomized(run, plan, seed) { draw_stays(); }

  Task& pick(const Candidates& from, Task* current) override {
    if (Task* sleeper = depart(from)) [[unlikely]]
      return *sleeper;
    const bool has_just_begun = std::exchange(has_just_begun_, false);
    if (current != nullptr && (has_just_begun || is_minor(current->pending.op))) {
      if (minor_stays != 0) {
        --minor_stays;
        return *current;
      }
      draw_stays();
    }
    Task& next = any_ready(from);
    has_just_begun_ = next.parked || next.pending.op == Op::start;
    return next;
  }

 private:
  /// How many minor points to stay at: the tosses of an eight-sided die before its first 8, many to a word.
  void draw_stays() {
    constexpr std::uint32_t kTossesPerWord = 64 / kMinorSwitchBits;
    constexpr std::uint64_t kFirstBits = 0x1249'2492'4924'9249;
    static_assert(kMinorSwitchBits == 3);
    for (minor_stays = 0;; minor_stays += kTossesPerWord) {
      const std::uint64_t bits = random_.next();
      if (const std::uint64_t heads = bits & (bits >> 1) & (bits >> 2) & kFirstBits) {
        minor_stays += static_cast<std::uint32_t>(std::countr_zero(heads)) / kMinorSwitchBits;
        return;
      }
    }
  }

  bool has_just_begun_ = false;
};

}  // namespace

Picker& make_random(RunView& run, const Plan& plan, std::uint64_t seed) {
  return make_for_run<Random>(run, plan, seed);
}

}  // namespace reweave::engine
