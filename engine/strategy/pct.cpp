// Probabilistic concurrency testing (Burckhardt, Kothari, Musuvathi and Nagarakatte, ASPLOS 2010): tasks get
// random ranks, the best-ranked runs, and at depth - 1 random points the running task drops below all others.
// Departures: only steps with a real choice are counted; a task also drops once it has had a long slice, so
// that one that polls cannot starve the rest; and a new task may rank below those that have dropped.
#include <algorithm>
#include <array>

#include "engine/core/state.h"
#include "engine/strategy/search.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

constexpr std::uint32_t kMostChanges = 8;
constexpr std::uint64_t kFirstRanks = std::uint64_t{1} << 63;

class Pct final : public Search {
 public:
  Pct(const Plan& plan, std::uint64_t seed) : Search(plan, seed), slice_(256U << (4 * random_.below(3))) {
    changes_left_ = std::min(plan.parameter - 1, kMostChanges);
    for (std::uint32_t i = 0; i < changes_left_; ++i)
      changes_[i] = 1 + random_.below(std::max(plan.length, 1UL));
    std::ranges::sort(std::span(changes_).first(changes_left_), std::greater());
  }

  /// Otherwise, after one change point in a program's set-up, no later task could ever be the last to run.
  void on_spawn(Task* /*parent*/, Task& child) override {
    ++spawned_;
    const bool is_last = lowest_rank_ != kFirstRanks && random_.below(spawned_) == 0;
    child.rank = is_last ? --lowest_rank_ : kFirstRanks | random_.next();
  }

  Task& pick(Task* running) override {
    if (Task* sleeper = departure()) [[unlikely]]
      return *sleeper;
    if (bubble().ready.size() == 1) return *bubble().ready[0];
    Task* best = &highest_ranked(running);
    const bool change = changes_left_ != 0 && lane().choices >= changes_[changes_left_ - 1];
    if (change || ++best->turns > slice_) {
      changes_left_ -= change ? 1 : 0;
      best->rank = --lowest_rank_;
      best->turns = 0;
      best = &highest_ranked(running);
    }
    return *best;
  }

 private:
  std::uint64_t slice_;
  std::array<std::uint64_t, kMostChanges> changes_{};
  std::uint32_t changes_left_ = 0;
  std::uint64_t spawned_ = 0;
  std::uint64_t lowest_rank_ = kFirstRanks;
};

}  // namespace

Picker& make_pct(const Plan& plan, std::uint64_t seed) { return make_for_run<Pct>(plan, seed); }

}  // namespace reweave::engine
