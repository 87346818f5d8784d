// A random walk that stays with the running task, and draws afresh once in 2^parameter steps. It reaches bugs
// that need one task to get a long way while another stands still.
#include "engine/strategy/search.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

class Sticky final : public Search {
 public:
  Sticky(const Plan& plan, std::uint64_t seed) : Search(plan, seed), switch_bits_(plan.parameter) {}

  Task& pick(Task* running) override {
    if (Task* sleeper = departure()) [[unlikely]]
      return *sleeper;
    return running != nullptr && !random_.once_in_power_of_two(switch_bits_) ? *running : any_ready();
  }

 private:
  std::uint32_t switch_bits_;
};

}  // namespace

Picker& make_sticky(const Plan& plan, std::uint64_t seed) { return make_for_run<Sticky>(plan, seed); }

}  // namespace reweave::engine
