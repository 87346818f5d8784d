#include "replay/search/portfolio.h"

#include <array>

#include "engine/strategy/random_source.h"

namespace reweave::replay {
namespace {

class Portfolio final : public Planner {
 public:
  Portfolio(Strategy strategy, std::uint64_t seed) : strategy_(strategy), random_(seed) {}

  bool fill(Lane& lane, std::uint64_t most_runs) override {
    const std::uint64_t plans = std::min<std::uint64_t>(most_runs, 64);
    for (std::uint64_t index = 0; index < plans; ++index) {
      Plan plan{.method = method(), .seed = random_.next(), .length = length_};
      plan.runs = static_cast<std::uint32_t>(most_runs / plans);
      plan.parameter = static_cast<std::uint32_t>(plan.method == Method::pct ? 1 + random_.below(4)
                                                                             : 2 + random_.below(6));
      lane.plans.push(plan);
    }
    return true;
  }

  std::uint64_t learn(const Lane& lane) override {
    length_ = std::max(length_, lane.tally.most_choices);
    return lane.tally.runs;
  }

 private:
  Method method() {
    constexpr std::array kMethods{Method::random, Method::sticky, Method::pct, Method::pos};
    const std::size_t index = raw(strategy_) - std::size_t{1};
    return kMethods[index < kMethods.size() ? index : random_.below(kMethods.size())];
  }

  Strategy strategy_;
  engine::RandomSource random_;
  std::uint64_t length_ = 0;
};

}  // namespace

std::unique_ptr<Planner> make_portfolio(Strategy strategy, std::uint64_t seed) {
  return std::make_unique<Portfolio>(strategy, seed);
}

}  // namespace reweave::replay
