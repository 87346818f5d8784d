// Keeps a program from exiting while other tasks can still run. An exit ends them all, so without this a
// program that does not join its threads would spend most of its runs doing next to nothing.
#include "engine/core/state.h"
#include "engine/strategy/search.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

/// In steps. A background task may never be done.
constexpr std::uint32_t kLongestLinger = 2048;

class DelayedExit final : public Picker {
 public:
  DelayedExit(Picker& inner, std::uint64_t seed) : inner_(inner), random_(seed) {}

  Task& pick(Task* running) override {
    Task& chosen = inner_.pick(running);
    if (is_lingering_ && steps_left_ != 0) --steps_left_;
    if (chosen.pending.op != Op::exit || steps_left_ == 0 || bubble().ready.size() == 1) [[likely]]
      return chosen;
    is_lingering_ = true;
    chosen.rank = 0;  // So that a strategy which ranks tasks goes on to choose among the others.
    Task* other = bubble().ready[random_.below(bubble().ready.size() - 1)];
    return other != &chosen ? *other : *bubble().ready.back();
  }

  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    return inner_.choose(task, kind, alternatives);
  }

  void on_spawn(Task* parent, Task& child) override { inner_.on_spawn(parent, child); }
  void on_end() override { inner_.on_end(); }

 private:
  Picker& inner_;
  RandomSource random_;
  bool is_lingering_ = false;
  std::uint32_t steps_left_ = kLongestLinger;
};

}  // namespace

Picker& make_delayed_exit(Picker& inner, std::uint64_t seed) {
  return make_for_run<DelayedExit>(inner, seed);
}

}  // namespace reweave::engine
