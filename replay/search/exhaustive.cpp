#include "replay/search/exhaustive.h"

#include <algorithm>
#include <utility>

#include "engine/protocol/bounded_walk.h"
#include "replay/search/frontier.h"
#include "replay/search/portfolio.h"

namespace reweave::replay {
namespace {

using exploration::Exploration;
using exploration::Gap;
using exploration::kUnbounded;
using exploration::Reduction;

/// The search rests on tasks affecting each other only through what the engine sees. Random schedules do not,
/// so some are tried before a pass is claimed: a share of the search's own runs, within limits.
constexpr std::uint64_t kRunsPerCheckingRun = 8;
constexpr std::uint64_t kFewestCheckingRuns = 200;
constexpr std::uint64_t kMostCheckingRuns = 10'000;
constexpr std::uint64_t kCheckingBatch = 50;
/// A walk learns nothing from its earlier runs, so it needs more of them.
constexpr std::uint64_t kWalksPerCheckingRun = 3;

/// Abandoned runs do not count against the budget, but they cannot go on without end either.
constexpr std::uint64_t kAbandonedPerBudgetedRun = 100;

bool has_new_facts(const Lane& lane) {
  return !std::ranges::all_of(lane.new_facts.view(), [&](std::uint64_t word) {
    return std::ranges::binary_search(lane.learned.view(), word);
  });
}

class ExhaustivePlanner final : public Planner {
 public:
  ExhaustivePlanner(const ExhaustiveSearch& options, std::uint64_t seed)
      : options_(options), sampler_(make_portfolio(Strategy::portfolio, seed)), seed_(seed) {
    state_.bounds = options.exhaustive.bounds;
    state_.races = options.races;
    start_over();
  }

  bool fill(Lane& lane, std::uint64_t most_runs) override {
    // What has been learned decides which accesses are steps, and so what the tree is.
    if (std::exchange(learned_, lane.learned.size) != lane.learned.size) start_over();
    if (stage_ == Stage::searching) return fill_search(lane, most_runs);
    if (samples_left_ == 0) return false;
    const std::uint64_t runs =
        std::min(stage_ == Stage::checking ? kCheckingBatch : most_runs, samples_left_);
    if (stage_ == Stage::checking && is_narrowed()) {
      lane.plans.push(exploration::bounded_walk(seed_ = fold(seed_, 1), static_cast<std::uint32_t>(runs),
                                                state_.bounds.preemptions, length_));
    } else if (!sampler_->fill(lane, runs)) {
      return false;
    }
    samples_left_ -= runs;
    return true;
  }

  std::uint64_t learn(const Lane& lane) override {
    const bool failed = lane.outcome.ending != Ending::completed;
    const Plan& plan = lane.plans.items[0];
    const bool is_search = plan.method == Method::exhaustive && !exploration::is_bounded_walk(plan);
    const std::uint64_t runs = is_search ? learn_from_search(lane, failed) : learn_from_sample(lane, failed);
    if (has_new_facts(lane)) start_over();
    return runs;
  }

  [[nodiscard]] Coverage coverage() const override {
    return {.exhausted = is_exhausted_ && !state_.is_contradicted && (options_.keep_going || !has_failed_),
            .exhaustion = state_};
  }

 private:
  enum class Stage : std::uint8_t { searching, checking, substituting };

  [[nodiscard]] bool is_bounded() const { return state_.bounds.preemptions != kUnbounded; }

  /// The default strategy knows no bounds, so it might find what the user has asked to leave out.
  [[nodiscard]] bool is_narrowed() const {
    return !is_exhausted_ || state_.bounds.spurious_wakeups == 0 || state_.bounds.late_timers == 0;
  }

  void start_over() {
    stage_ = Stage::searching;
    state_.observations = {};
    state_.covered_preemptions.reset();
    is_exhausted_ = false;
    samples_left_ = 0;
    start_bound(is_bounded() ? 0 : kUnbounded);
  }

  void start_bound(std::uint32_t bound) {
    bound_ = bound;
    state_.observations.met_bound = false;
    frontier_.emplace(options_.jobs > 1);
  }

  bool fill_search(Lane& lane, std::uint64_t most_runs) {
    Exploration& search = exploration::exploration_in(lane);
    if (state_.abandoned / kAbandonedPerBudgetedRun >= options_.runs || !frontier_->hand_out(search))
      return false;
    const Reduction reduction = is_bounded() ? Reduction::bounded : Reduction::source_sets;
    search.reduction = options_.exhaustive.reduces ? reduction : Reduction::none;
    search.bounds = state_.bounds;
    search.bounds.preemptions = bound_;
    search.least_new_preemptions = is_bounded() ? bound_ : 0;
    search.abandoned = 0;
    search.observations = {};
    search.loop_places.size = 0;
    search.loop_places.append(loop_places_);
    lane.order.settings.unmerged_steps = exploration::kMaxDepth;
    lane.plans.push({.method = Method::exhaustive, .runs = static_cast<std::uint32_t>(most_runs)});
    return true;
  }

  std::uint64_t learn_from_search(const Lane& lane, bool failed) {
    const Exploration& search = exploration::exploration_in(lane);
    const bool failed_uncounted = failed && lane.outcome.has(trait::kRedundant);
    const std::uint64_t abandoned = std::min(search.abandoned - (failed_uncounted ? 1 : 0), lane.tally.runs);
    state_.abandoned += abandoned;
    has_failed_ = has_failed_ || failed;
    searched_ += lane.tally.runs;
    length_ = std::max(length_, lane.tally.most_choices);
    for (const std::uint64_t place : search.loop_places.view()) {
      if (std::ranges::find(loop_places_, place) == loop_places_.end()) loop_places_.push_back(place);
    }
    if (stage_ == Stage::searching && frontier_->is_out(search)) {
      state_.observations.add(search.observations);
      if (!frontier_->take_back(search)) state_.observations.add(Gap::cut_short);
      move_on();
    }
    return lane.tally.runs - abandoned;
  }

  void move_on() {
    const bool samples = options_.exhaustive.samples;
    if (state_.observations.gaps != 0) {
      stage_ = Stage::substituting;
      samples_left_ = samples ? kDefaultRuns : 0;
      state_.covered_preemptions.reset();
      return;
    }
    if (!frontier_->is_finished() || (has_failed_ && !options_.keep_going)) return;
    if (is_bounded())
      state_.covered_preemptions = state_.observations.met_bound ? bound_ : state_.bounds.preemptions;
    if (state_.observations.met_bound && bound_ < state_.bounds.preemptions) {
      start_bound(bound_ + 1);
      return;
    }
    stage_ = Stage::checking;
    is_exhausted_ = !state_.observations.met_bound;
    if (!samples || length_ == 0 || has_failed_) return;
    samples_left_ = std::clamp(searched_ / kRunsPerCheckingRun, kFewestCheckingRuns, kMostCheckingRuns) *
                    (is_narrowed() ? kWalksPerCheckingRun : 1);
  }

  std::uint64_t learn_from_sample(const Lane& lane, bool failed) {
    const std::uint64_t runs =
        exploration::is_bounded_walk(lane.plans.items[0]) ? lane.tally.runs : sampler_->learn(lane);
    state_.sampled += runs;
    if (stage_ == Stage::substituting) return runs;
    state_.is_contradicted = state_.is_contradicted || (failed && stage_ == Stage::checking);
    return failed ? 1 : 0;
  }

  ExhaustiveSearch options_;
  std::unique_ptr<Planner> sampler_;
  std::uint64_t seed_;
  Exhaustion state_;
  Stage stage_ = Stage::searching;
  std::optional<Frontier> frontier_;
  std::uint32_t bound_ = 0;
  std::vector<std::uint64_t> loop_places_;
  std::uint64_t learned_ = 0;
  std::uint64_t searched_ = 0;
  std::uint64_t length_ = 0;  ///< As in Plan.
  std::uint64_t samples_left_ = 0;
  bool is_exhausted_ = false;
  bool has_failed_ = false;
};

}  // namespace

std::unique_ptr<Planner> make_exhaustive(const ExhaustiveSearch& options, std::uint64_t seed) {
  return std::make_unique<ExhaustivePlanner>(options, seed);
}

}  // namespace reweave::replay
