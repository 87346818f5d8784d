#include "engine/strategy/pos.h"

#include "engine/strategy/strategies.h"

namespace reweave::engine {

Picker& make_pos(RunView& run, const Plan& plan, std::uint64_t seed) {
  return make_for_run<Pos>(run, plan, seed);
}

}  // namespace reweave::engine
