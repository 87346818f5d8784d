#include "replay/search/portfolio.h"

#include <algorithm>
#include <set>

#include "replay/run/trial.h"
#include "replay/search/own_code_first.h"
#include "replay/search/plan_generator.h"

namespace reweave::replay {
namespace {

constexpr std::uint64_t kMostPlans = 64;

/// How much of its past an arm's yield forgets with each plan.
constexpr double kForgetting = 1.0 / 16;
/// The arm that yields most gets this many further shares of the budget. None ever loses its own share, since
/// a bug need not come with a new pair.
constexpr double kMostBonus = 2;
/// Yields well below this are noise.
constexpr double kLowYield = 0.02;

/// The further shares that the guided arm gets where few places race, and while it has promising candidates.
constexpr double kFocusShares = 10;
constexpr double kCandidateShares = 32;

/// The further shares that surw gets in the end. A bug that outlasts the new pairs needs several switches at
/// the right places, and only a uniform walk gives each such order its due.
constexpr double kDeepShares = 40;
/// It has half of them this many runs after the last new pair, or after the end of a default campaign.
constexpr double kHalfDryRuns = 2000;

struct Arm {
  Strategy strategy;
  Method method;
  double share;
  double yield = 0;   ///< The part of its recent plans that reached a new pair.
  double credit = 0;  ///< Arms take turns by it, which is steadier than drawing lots.
};

std::vector<Arm> arms_of(Strategy strategy) {
  std::vector<Arm> arms{{Strategy::guided, Method::guided, 2}, {Strategy::sticky, Method::sticky, 1},
                        {Strategy::surw, Method::surw, 2},     {Strategy::pct, Method::pct, 4},
                        {Strategy::pos, Method::pos, 4},       {Strategy::random, Method::random, 1}};
  if (strategy != Strategy::portfolio)
    std::erase_if(arms, [=](const Arm& arm) { return arm.strategy != strategy; });
  return arms;
}

class Portfolio final : public Planner {
 public:
  Portfolio(Strategy strategy, std::uint64_t seed, const QuietSites& quiet)
      : quiet_(&quiet), arms_(arms_of(strategy)), plans_(seed, candidates_, profile_) {}

  bool fill(Lane& lane, std::uint64_t most_runs) override {
    if (lanes_.insert(&lane).second) lane.seen_pairs = {};
    const Slice quiet{static_cast<std::uint32_t>(lane.plan_data.size),
                      static_cast<std::uint32_t>(quiet_->size())};
    lane.plan_data.append(*quiet_);
    const std::uint64_t plans = is_plain_walk() ? 1 : std::min(most_runs, kMostPlans);
    for (std::uint64_t index = 0; index < plans; ++index) {
      GeneratedPlan generated = plans_.next(next_method());
      generated.plan.survey = true;
      generated.plan.quiet_sites = quiet;
      generated.plan.length = length_;
      generated.plan.runs =
          static_cast<std::uint32_t>(most_runs / plans + (index < most_runs % plans ? 1 : 0));
      add_plan(lane, generated.plan, {}, generated.data);
    }
    return true;
  }

  std::uint64_t learn(const Lane& lane) override {
    length_ = std::max(length_, lane.tally.most_choices);
    std::span<const Pair> pairs = lane.pairs.view();
    std::uint64_t runs = 0;
    for (std::uint32_t index = 0; index < lane.plans.view().size() && runs < lane.tally.runs; ++index) {
      const auto others =
          std::ranges::find_if(pairs, [index](const Pair& pair) { return pair.plan != index; });
      const Plan& plan = lane.plans.view()[index];
      if (candidates_.add({pairs.begin(), others})) {
        last_novelty_ = runs_ + runs + 1;
        if (plan.method == Method::guided) candidates_.keep(delays_in(lane.plan_data.view(plan.data)));
        reward(plan.method, 1);
      } else {
        reward(plan.method, 0);
      }
      pairs = {others, pairs.end()};
      runs += plan.runs;
    }
    runs_ += lane.tally.runs;
    if (runs_ >= next_profile_) renew_profile(lane);
    return lane.tally.runs;
  }

  [[nodiscard]] Coverage coverage() const override { return {.last_novelty = last_novelty_}; }

 private:
  /// A random walk alone has nothing to vary between plans, so once new pairs have dried up a batch is one
  /// plan.
  [[nodiscard]] bool is_plain_walk() const {
    return arms_.size() == 1 && arms_.front().method == Method::random && runs_ > 2 * last_novelty_;
  }

  /// From 0 while new pairs turn up, towards 1.
  [[nodiscard]] double dryness() const {
    const auto runs = static_cast<double>(runs_ - std::min(runs_, std::max(last_novelty_, kDefaultRuns)));
    return runs / (runs + kHalfDryRuns);
  }

  Method next_method() {
    if (arms_.size() == 1) return arms_.front().method;
    if (runs_ == 0) return Method::pos;
    if (candidates_.has_cycle()) return Method::guided;
    const double best_yield = std::ranges::max(arms_, {}, &Arm::yield).yield + kLowYield;
    double sum = 0;
    for (Arm& arm : arms_) {
      double weight = arm.share * (1 + kMostBonus * arm.yield / best_yield);
      if (arm.method == Method::guided) {
        weight += kFocusShares * candidates_.focus() + kCandidateShares * candidates_.promise();
      }
      if (arm.method == Method::surw) weight += kDeepShares * dryness();
      arm.credit += weight;
      sum += weight;
    }
    Arm& arm = *std::ranges::max_element(arms_, {}, &Arm::credit);
    arm.credit -= sum;
    return arm.method;
  }

  void reward(Method method, double novelty) {
    const auto arm = std::ranges::find(arms_, method, &Arm::method);
    if (arm != arms_.end() && runs_ != 0) arm->yield += (novelty - arm->yield) * kForgetting;
  }

  /// One run may miss an object or a task that the next has, so the profile is taken again, ever more seldom.
  void renew_profile(const Lane& lane) {
    next_profile_ = runs_ + runs_ / 4 + 1;
    if (std::ranges::find(arms_, Method::surw, &Arm::method) == arms_.end()) return;
    if (Profile profile(lane, *quiet_); profile.has_shared_object()) profile_ = std::move(profile);
  }

  const QuietSites* quiet_;
  std::vector<Arm> arms_;
  CandidateDelays candidates_;
  Profile profile_;
  PlanGenerator plans_;
  std::set<const Lane*> lanes_;
  std::uint64_t length_ = 0;
  std::uint64_t runs_ = 0;
  std::uint64_t next_profile_ = 0;
  std::uint64_t last_novelty_ = 0;
};

}  // namespace

std::unique_ptr<Planner> make_portfolio(Strategy strategy, std::uint64_t seed) {
  return make_own_code_first(
      [=](const QuietSites& quiet) { return std::make_unique<Portfolio>(strategy, seed, quiet); });
}

}  // namespace reweave::replay
