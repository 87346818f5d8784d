// The default policy, from which shrunk schedules depart: stay with the running task, and otherwise take the
// one that has waited longest. To be fair it also switches at a yield, and after a long slice.
#include "engine/strategy/shortlist.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

constexpr std::uint64_t kSlice = 4096;

class DefaultPolicy final : public Picker {
 public:
  explicit DefaultPolicy(const RunView& run) : run_(run) {}

  Task& pick(const Candidates& from, Task* current) override {
    if (current != nullptr && !current->yielding && ++steps_in_slice_ < kSlice) return *current;
    steps_in_slice_ = 0;
    Task* oldest = from.ready[0];
    for (Task* task : shortlist(from, run_)) oldest = task->last_step < oldest->last_step ? task : oldest;
    return *oldest;
  }

  std::uint32_t choose(Task& /*task*/, ChoiceKind /*kind*/, std::uint32_t /*alternatives*/) override {
    return 0;
  }

 private:
  const RunView& run_;
  std::uint64_t steps_in_slice_ = 0;
};

}  // namespace

Picker& make_default_policy(const RunView& run) { return make_for_run<DefaultPolicy>(run); }

}  // namespace reweave::engine
