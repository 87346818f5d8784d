#include "replay/campaign/restarts.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "replay/search/planner.h"

namespace reweave::replay {
namespace {

/// A check costs a whole set-up, so the campaign grows by this factor between two, up to a limit.
constexpr std::uint64_t kCheckGrowth = 16;
/// The first comes after one run for every so many pages of the set-up, and within a default campaign.
constexpr std::uint64_t kPagesPerRunBeforeCheck = 128;
constexpr std::uint64_t kLatestFirstCheck = kDefaultRuns / 2;
constexpr std::uint64_t kMostRunsBetweenChecks = 1 << 18;

/// A restore takes as long as some 150 steps, so with this many between two it costs about 2%.
constexpr std::uint64_t kSharedSteps = 8192;

bool is_same_run(const recorder::Run& first, const recorder::Run& second) {
  const auto address = [](const auto& object) { return object.address; };
  return repeats(first.outcome, second.outcome) &&
         std::ranges::equal(first.trace.objects, second.trace.objects, {}, address, address);
}

}  // namespace

void Restarts::assign(Order& order) const {
  order.may_restore = session_->may_restore();
  order.shared_steps = may_share_ && runs_ >= kDefaultRuns ? kSharedSteps : 0;
  order.measures_setup = runs_ == 0;
}

bool Restarts::learn(const Job& job) {
  const Lane& lane = job.lane();
  runs_ += lane.tally.runs;
  if (lane.tally.setup_pages >= kPagesOfLargeSetup) {
    session_->note_large_setup();
    next_check_ =
        std::clamp(lane.tally.setup_pages / kPagesPerRunBeforeCheck, next_check_, kLatestFirstCheck);
  }
  if (lane.tally.fork_cause && !is_off_) fork_cause_ = lane.tally.fork_cause;
  if ((lane.tally.traits & (trait::kStartedChild | trait::kSharedRun)) != 0)
    fork_cause_ = {ForkReason::child_process};
  if ((lane.tally.traits & kTouchesOutside) != 0 || lane.order.settings.has_peers)
    turn_off(ForkReason::outside_world);
  session_->set_may_restore(!is_off_ && std::getenv("REWEAVE_NO_SNAPSHOTS") == nullptr);

  const bool is_from_snapshot = lane.start == RunStart::restored || lane.start == RunStart::forked;
  if (is_off_ || !is_from_snapshot || runs_ < next_check_ || lane.outcome.ending != Ending::completed ||
      lane.outcome.has(trait::kRedundant))
    return true;
  next_check_ = std::min(runs_ * kCheckGrowth, runs_ + kMostRunsBetweenChecks);
  const recorder::Run run = session_->last_run(job);
  Trial trial = exact_trial(run);
  trial.detailed = false;
  return is_same_run(run, session_->run(trial));
}

void Restarts::distrust(RunStart start) {
  may_share_ = false;
  if (start != RunStart::shared) turn_off(ForkReason::mismatch);
}

void Restarts::turn_off(ForkReason reason) {
  if (!std::exchange(is_off_, true)) fork_cause_ = {reason};
  session_->set_may_restore(false);
}

}  // namespace reweave::replay
