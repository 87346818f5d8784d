// Keeps a program from exiting while other tasks can still run. An exit ends them all, so without this a
// program that does not join its threads would spend most of its runs doing next to nothing.
//
// Half of these runs wait before the static destructors, a quarter among them, and a quarter after them.
#include "engine/base/random_source.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

/// In steps. There must be a limit, since a background task may never finish.
constexpr std::uint32_t kLongestExitDelay = 2048;

class DelayedExit final : public PickerWrapper {
 public:
  DelayedExit(Picker& inner, std::uint64_t seed)
      : PickerWrapper(inner), random_(seed), place_(random_.below(4)) {}

  Task& pick(const Candidates& from, Task* current) override {
    Task& chosen = inner_.pick(from, current);
    if (delayed_ != nullptr && steps_left_ != 0) --steps_left_;
    // The strategy has been told to pass over that task, and might never come back to it. Exiting takes many
    // steps, some of which may wait for other tasks, so it gets half of them from now on.
    if (steps_left_ == 0 && delayed_->ready() && random_.below(2) == 0) return *delayed_;
    if (!waits_at(chosen.pending.op) || steps_left_ == 0 || from.ready.size() == 1) [[likely]]
      return chosen;
    delayed_ = &chosen;
    inner_.on_overruled(chosen);
    Task* other = from.ready[random_.below(from.ready.size() - 1)];
    return other != &chosen ? *other : *from.ready.back();
  }

 private:
  static constexpr std::uint64_t kAmongDestructors = 0;
  static constexpr std::uint64_t kAfterDestructors = 1;

  bool waits_at(Op op) {
    if (op == Op::exit) return place_ > kAfterDestructors;
    // The program's own destructors come first, and may be followed by hundreds of its libraries'.
    if (op == Op::exit_handler)
      return delayed_ != nullptr || (place_ == kAmongDestructors && random_.below(3) == 0);
    return op == Op::terminate;
  }

  RandomSource random_;
  std::uint64_t place_;
  Task* delayed_ = nullptr;
  std::uint32_t steps_left_ = kLongestExitDelay;
};

}  // namespace

Picker& make_delayed_exit(Picker& inner, std::uint64_t seed) {
  return make_for_run<DelayedExit>(inner, seed);
}

}  // namespace reweave::engine
