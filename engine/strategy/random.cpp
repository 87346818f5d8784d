// A random walk: any ready task, each as likely as the next. It departs from that only at minor points, where
// it mostly stays.
#include "engine/strategy/search.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

constexpr std::uint32_t kMinorSwitchBits = 3;

class Random final : public Search {
 public:
  Random(const Plan& plan, std::uint64_t seed) : Search(plan, seed) {}

  Task& pick(Task* running) override {
    if (Task* sleeper = upset()) [[unlikely]]
      return *sleeper;
    if (bubble.ready.size() == 1) return *bubble.ready[0];
    if (running != nullptr && is_minor(running->pending.op) &&
        !random_.once_in_power_of_two(kMinorSwitchBits)) {
      return *running;
    }
    return any_ready();
  }
};

}  // namespace

Picker& make_random(const Plan& plan, std::uint64_t seed) { return make_for_run<Random>(plan, seed); }

}  // namespace reweave::engine
