#include "replay/search/nearby.h"

#include <bit>
#include <set>

#include "engine/base/random_source.h"
#include "replay/run/trial.h"

namespace reweave::replay {
namespace {

/// Bounds what one batch copies when the schedule is long.
constexpr std::size_t kMostBatchDirectives = 1 << 18;

constexpr std::uint64_t kFreshRunsPerNearbyRun = 3;

class Nearby final : public Planner {
 public:
  Nearby(Schedule origin, std::uint64_t seed, std::uint64_t runs, std::unique_ptr<Planner> after)
      : origin_(std::move(origin)), random_(seed), left_(runs), after_(std::move(after)) {}

  bool fill(Lane& lane, std::uint64_t most_runs) override {
    // The share is counted in runs, so it delays whether the budget is of runs or of time.
    const bool is_due = left_ == kOnlyNearby || nearby_runs_ * kFreshRunsPerNearbyRun <= fresh_runs_;
    if (left_ == 0 || origin_.empty() || !is_due) {
      fresh_runs_ += most_runs;
      return after_->fill(lane, most_runs);
    }
    nearby_lanes_.insert(&lane);
    for (std::uint64_t plans = std::min({most_runs, left_, std::uint64_t{kMaxBatchPlans}}); plans != 0;
         --plans) {
      if (lane.directives.size > kMostBatchDirectives || !add_neighbour(lane)) break;
      left_ -= left_ != kOnlyNearby ? 1 : 0;
      ++nearby_runs_;
    }
    return lane.plans.size != 0;
  }

  std::uint64_t learn(const Lane& lane) override {
    if (nearby_lanes_.erase(&lane) == 0) return after_->learn(lane);
    finished_nearby_runs_ += lane.tally.runs;
    return lane.tally.runs;
  }

  [[nodiscard]] Coverage coverage() const override { return {.nearby_runs = finished_nearby_runs_}; }

 private:
  /// Half of the neighbours edit the schedule. The others follow it part of the way and then wander.
  bool add_neighbour(Lane& lane) {
    Schedule schedule = origin_;
    Plan plan{.seed = random_.next(), .length = schedule.size()};
    if (random_.below(2) == 0) {
      do edit(schedule);
      while (!schedule.empty() && random_.below(2) == 0);
    } else {
      schedule.resize(schedule.size() - 1 - distance(schedule.size()));
      plan.method = Method::pos;
    }
    return add_plan(lane, plan, schedule);
  }

  /// Below `limit`, with every power of two equally likely.
  std::size_t distance(std::size_t limit) {
    return random_.below(std::min(limit, std::size_t{1} << random_.below(std::bit_width(limit) + 1)));
  }

  void edit(Schedule& schedule) {
    const std::size_t index = random_.below(schedule.size());
    const auto at = schedule.begin() + static_cast<std::ptrdiff_t>(index);
    switch (random_.below(4)) {
      case 0:  // Later than it was.
        std::rotate(at, at + 1,
                    at + static_cast<std::ptrdiff_t>(std::min(2 + distance(8), schedule.size() - index)));
        break;
      case 1:  // Not at all, so that its task waits for its next turn.
        schedule.erase(at);
        break;
      default:  // Stopping elsewhere, or taking another alternative.
        if (at->kind == Directive::Kind::choose) {
          at->value = random_.below(at->value + 2);
        } else if (at->kind == Directive::Kind::run) {
          at->count = at->count != 0 ? at->count - 1 + 2 * random_.below(2) : 1 + distance(16);
          if (at->op == Op::start) at->op = Op::lock;
        }
    }
  }

  Schedule origin_;
  engine::RandomSource random_;
  std::uint64_t left_;
  std::unique_ptr<Planner> after_;
  std::uint64_t nearby_runs_ = 0;
  std::uint64_t fresh_runs_ = 0;
  std::uint64_t finished_nearby_runs_ = 0;
  std::set<const Lane*> nearby_lanes_;
};

}  // namespace

std::unique_ptr<Planner> make_nearby(Schedule origin, std::uint64_t seed, std::uint64_t runs,
                                     std::unique_ptr<Planner> after) {
  return std::make_unique<Nearby>(std::move(origin), seed, runs, std::move(after));
}

}  // namespace reweave::replay
