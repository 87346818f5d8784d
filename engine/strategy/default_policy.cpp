// The default policy, from which shrunk schedules depart: stay with the running task, and otherwise take the
// one that has waited longest. To be fair it also switches at a yield, and after a long slice.
#include "engine/core/state.h"
#include "engine/strategy/search.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

constexpr std::uint64_t kSlice = 4096;

class DefaultPolicy final : public Picker {
 public:
  Task& pick(Task* running) override {
    if (running != nullptr && !running->yielding && ++stay_ < kSlice) return *running;
    stay_ = 0;
    Task* oldest = bubble().ready[0];
    for (Task* task : candidates()) oldest = task->last_step < oldest->last_step ? task : oldest;
    return *oldest;
  }

  std::uint32_t choose(Task& /*task*/, ChoiceKind /*kind*/, std::uint32_t /*alternatives*/) override {
    return 0;
  }

 private:
  std::uint64_t stay_ = 0;
};

}  // namespace

Picker& make_default_policy() { return make_for_run<DefaultPolicy>(); }

}  // namespace reweave::engine
