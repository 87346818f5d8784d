// Probabilistic concurrency testing (Burckhardt, Kothari, Musuvathi and Nagarakatte, ASPLOS 2010): tasks get
// random priorities, the highest runs, and at depth - 1 random points the running task drops below all
// others. Departures: only steps with a real choice are counted; a task also drops once it has had a long
// slice, so that one that polls cannot starve the rest; and a new task may start below those that have
// dropped.
#include <algorithm>
#include <array>

#include "engine/strategy/randomized.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

constexpr std::uint32_t kMostChanges = 8;
constexpr std::uint64_t kFirstPriorities = std::uint64_t{1} << 63;

class Pct final : public Prioritized {
 public:
  Pct(RunView& run, const Plan& plan, std::uint64_t seed)
      : Prioritized(run, plan, seed), slice_(256U << (4 * random_.below(3))) {
    changes_left_ = std::min(plan.parameter - 1, kMostChanges);
    for (std::uint32_t i = 0; i < changes_left_; ++i)
      changes_[i] = 1 + random_.below(std::max(plan.length, 1UL));
    std::ranges::sort(std::span(changes_).first(changes_left_), std::greater());
  }

  /// A new task sometimes starts lowest. Otherwise, after one change point in a program's set-up, no later
  /// task could ever be the last to run.
  void on_spawn(Task* /*parent*/, Task& /*child*/) override {
    ++spawned_;
    const bool is_last = lowest_priority_ != kFirstPriorities && random_.below(spawned_) == 0;
    priorities_.add(is_last ? --lowest_priority_ : kFirstPriorities | random_.next());
    steps_in_slice_.add(0);
  }

  Task& pick(const Candidates& from, Task* current) override {
    if (Task* sleeper = depart(from)) [[unlikely]]
      return *sleeper;
    if (from.ready.size() == 1) return *from.ready[0];
    Task* best = &highest_priority(from, current);
    const bool change = changes_left_ != 0 && run_.choice_points() >= changes_[changes_left_ - 1];
    if (change || ++steps_in_slice_[*best] > slice_) {
      changes_left_ -= change ? 1 : 0;
      priorities_[*best] = --lowest_priority_;
      steps_in_slice_[*best] = 0;
      best = &highest_priority(from, current);
    }
    return *best;
  }

 private:
  std::uint64_t slice_;
  PerTask<std::uint64_t> steps_in_slice_;
  std::array<std::uint64_t, kMostChanges> changes_{};
  std::uint32_t changes_left_ = 0;
  std::uint64_t spawned_ = 0;
  std::uint64_t lowest_priority_ = kFirstPriorities;
};

}  // namespace

Picker& make_pct(RunView& run, const Plan& plan, std::uint64_t seed) {
  return make_for_run<Pct>(run, plan, seed);
}

}  // namespace reweave::engine
