// A random walk that stays with the running task, and draws afresh once in 2^parameter steps. It reaches bugs
// that need one task to get a long way while another stands still.
#include "engine/strategy/randomized.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

class Sticky final : public Randomized {
 public:
  Sticky(RunView& run, const Plan& plan, std::uint64_t seed)
      : Randomized(run, plan, seed), switch_bits_(plan.parameter) {}

  Task& pick(const Candidates& from, Task* current) override {
    if (Task* sleeper = depart(from)) [[unlikely]]
      return *sleeper;
    return current != nullptr && !random_.once_in_power_of_two(switch_bits_) ? *current : any_ready(from);
  }

 private:
  std::uint32_t switch_bits_;
};

}  // namespace

Picker& make_sticky(RunView& run, const Plan& plan, std::uint64_t seed) {
  return make_for_run<Sticky>(run, plan, seed);
}

}  // namespace reweave::engine
