#include "replay/suite/budget.h"

#include <algorithm>

#include "replay/triage/shrink.h"

namespace reweave::replay {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

/// Starting a program and confirming its first run may take this long, however small its share is.
constexpr Nanoseconds kShortestLimit = 2s;
constexpr Nanoseconds kShortestSlice = 100ms;
constexpr Nanoseconds kShortestShrink = 1s;
constexpr int kRetryFactor = 4;
/// Without --time, a slow test makes fewer first runs rather than take longer than this.
constexpr Nanoseconds kTimeForFirstRuns = 5s;

/// A failure is waiting for its status.
bool is_being_judged(const TestState& state) {
  using Stage = TestState::Stage;
  return state.stage() == Stage::apart || state.stage() == Stage::find_pass || state.stage() == Stage::native;
}

}  // namespace

Budget::Budget(const CampaignOptions& options, std::size_t tests) : options_(&options), tests_(tests) {
  if (options.time) end_ = start_ + *options.time;
}

void Budget::note_all_started() {
  if (!end_ && options_->soft_time) end_ = std::chrono::steady_clock::now() + *options_->soft_time;
}

Nanoseconds Budget::left() const {
  return end_ ? *end_ - std::chrono::steady_clock::now() : Nanoseconds::max();
}

/// What each of so many tests gets of `time`, with all jobs at work.
Nanoseconds Budget::share(Nanoseconds time, std::size_t tests) const {
  const auto jobs = static_cast<std::int64_t>(std::min(options_->jobs, std::max<std::size_t>(tests, 1)));
  return time / static_cast<std::int64_t>(std::max<std::size_t>(tests, 1)) * jobs;
}

bool Budget::has_time_for(const TestState& state) const {
  if (state.test().role == SuiteTest::Role::clean_up) return true;
  if (state.cut_at())
    return left() > Nanoseconds::zero() && left() + kGraceAfterTime > *state.cut_at() * 3 / 2;
  if (state.stage() == TestState::Stage::search) return left() > kShortestSlice;
  if (!options_->time) return true;
  return left() > (is_being_judged(state) ? -kGraceAfterTime / 2 : Nanoseconds::zero());
}

Allowance Budget::allowance(const TestState& state, std::size_t unstarted, std::size_t unfinished) const {
  const bool is_search = state.stage() == TestState::Stage::search;
  Allowance allowance;
  if (!options_->time) {
    if (options_->soft_time && !is_being_judged(state))
      allowance.soft =
          is_search && end_ ? std::max(share(left(), unfinished), kShortestSlice) : kTimeForFirstRuns;
    return allowance;
  }
  const Nanoseconds rest = std::max(left(), Nanoseconds::zero());
  const Nanoseconds most = left() + kGraceAfterTime;
  const Nanoseconds fair =
      is_search ? share(rest, unfinished) : std::min(share(*options_->time, tests_), share(rest, unstarted));
  allowance.soft = is_search ? std::max(fair, kShortestSlice) : fair / 2;
  // A search slice is cut only for a run that is stuck, which is worth the time that it takes to judge.
  Nanoseconds hard =
      is_search ? *allowance.soft + std::max(kGraceAfterTime, rest / 2) : std::max(fair, kShortestLimit);
  if (state.cut_at()) hard = std::max(hard, *state.cut_at() * kRetryFactor);
  // With one job, the others would have to wait for all of it.
  if (state.cut_at() && options_->jobs == 1)
    hard = std::min(hard, std::max(rest / 2, *state.cut_at() * 3 / 2));
  allowance.hard = unfinished == 1 ? most : std::min(hard, most);
  allowance.soft = std::min(*allowance.soft, *allowance.hard);
  allowance.shrink_time = std::clamp<Nanoseconds>(std::min(fair, rest / 2), kShortestShrink, kShrinkTime);
  allowance.end = *end_ + 2 * kGraceAfterTime + options_->shrink_time.value_or(0s);
  return allowance;
}

}  // namespace reweave::replay
