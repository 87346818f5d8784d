#include "replay/suite/test_state.h"

#include <algorithm>

#include "replay/commands/verify.h"
#include "replay/run/test_result.h"

namespace reweave::replay {
namespace {

using report::Reason;
using report::Status;

constexpr std::uint64_t kFirstRuns = 20;
constexpr std::uint64_t kRunsForPin = 100;
/// A test that fails this many runs, and passes none, is launched natively.
constexpr std::uint64_t kRunsToCallBroken = 20;
/// Each slice is a campaign that starts from nothing. Since they grow by this factor, most runs are in the
/// last.
constexpr std::uint64_t kSliceGrowth = 4;
/// A failure that needs lateness comes at once, and would hide another. So this many runs follow without it.
constexpr std::uint64_t kRunsWithoutLateness = 500;
/// A run lists no more of its shared names.
constexpr std::size_t kMostListedNames = 16;
/// CTest's own default.
constexpr std::chrono::seconds kDefaultTimeout{1500};

bool has_bug(const CampaignResult& result) {
  return !result.findings.empty() && result.findings.front().original.verdict() != Verdict::inconclusive;
}

/// A pass of another program of the same script, or of another bubble, says nothing of the one that failed.
bool shows_pass(const CampaignResult& result) {
  if (result.findings.empty()) return result.verdict == Verdict::pass;
  const Finding& finding = result.findings.front();
  if (finding.original.has(trait::kWrapper)) return false;
  return result.first_pass && result.first_pass->launch == finding.recording.launch;
}

/// A detector's finding is a bug although no native launch need show it, and a deadlock would never end
/// there.
bool needs_no_pass(Verdict verdict) {
  return verdict == Verdict::race || verdict == Verdict::use_after_free || verdict == Verdict::deadlock;
}

bool rests_on_lateness(const Finding& finding) { return finding.recording.run.outcome.late_timers != 0; }

bool is_cut_short(const CampaignResult& result) {
  return result.findings.empty() &&
         (result.out_of_time ||
          std::ranges::count(result.remarks, Topic::run_not_judged, &recorder::Message::topic) != 0);
}

Nanoseconds virtual_duration(const recorder::Trace& trace) {
  Nanoseconds duration{};
  Event event;
  for (EventReader reader = trace.read(); reader.next(event);) {
    if (event.kind == EventKind::clock) duration = event.time().time_since_epoch();
  }
  return duration;
}

}  // namespace

bool Footprint::shares_name_with(const Footprint& other) const {
  return std::ranges::any_of(names, [&](const std::string& name) { return other.names.contains(name); });
}

TestState::TestState(const SuiteTest& test, const CampaignOptions& options)
    : test_(&test), options_(&options), outcome_{.name = test.name, .launch = test.launch} {
  if (test.is_disabled) {
    finish(Status::skipped, Reason::disabled);
  } else if (!test.pins.empty() && test.role == SuiteTest::Role::test) {
    stage_ = Stage::pins;
  }
}

std::uint64_t TestState::runs_left() const {
  const Shard& shard = options_->shard;
  const std::uint64_t share =
      options_->runs / shard.count + (shard.index <= options_->runs % shard.count ? 1 : 0);
  // A test with one task can differ only in such things as its random bytes.
  const std::uint64_t most =
      std::min({share, most_runs_, outcome_.most_tasks == 1 ? kDefaultRuns : kUnlimited});
  return most - std::min(most, outcome_.runs);
}

std::uint64_t TestState::runs_of_next_slice() const {
  if (stage_ == Stage::find_pass) return kRunsToCallBroken - failed_runs_;
  if (stage_ == Stage::apart) return kFirstRuns;
  const std::uint64_t wanted =
      stage_ == Stage::pins ? kRunsForPin : std::max(kFirstRuns, (kSliceGrowth - 1) * outcome_.runs);
  const bool takes_all =
      stage_ != Stage::pins &&
      (is_only_search_ || (stage_ == Stage::search && options_->strategy == Strategy::exhaustive));
  return std::clamp<std::uint64_t>(takes_all ? kUnlimited / options_->shard.count : wanted, 1,
                                   std::max<std::uint64_t>(runs_left(), 1));
}

/// A hang has been repeated if a launch outlasts the failing run by far, with its sleeps in real time.
std::optional<Nanoseconds> TestState::native_timeout() const {
  const Nanoseconds timeout = test_->timeout.value_or(kDefaultTimeout);
  if (stage_ != Stage::native) return timeout;
  const recorder::Run& run = outcome_.campaign->findings.front().recording.run;
  if (run.outcome.verdict() != Verdict::hang) return timeout;
  const Nanoseconds sleeps =
      std::min(virtual_duration(run.trace), kLongComputeFactor * run.settings.hang_timeout);
  return std::min(timeout, sleeps + 2 * std::max<Nanoseconds>(run.settings.hang_timeout,
                                                              time_of_failed_runs_ / failed_runs_));
}

TestSlice TestState::next_slice(const Allowance& allowance) {
  limit_ = allowance.hard;
  is_only_search_ = allowance.is_only_search;
  TestSlice slice{.options = stage_ == Stage::pins ? test_->pins[pins_done_] : *options_,
                  .limits = {.native_time = native_timeout(), .end = allowance.end},
                  .native_timeout = native_timeout()};
  if (test_->role != SuiteTest::Role::test) slice.kind = TestSlice::Kind::fixture;
  if (stage_ == Stage::native) {
    slice.kind = TestSlice::Kind::native_launches;
    if (allowance.hard) slice.limits.end = std::chrono::steady_clock::now() + *allowance.hard;
  }
  if (allowance.hard) slice.limits.native_time = std::min(*slice.limits.native_time, *allowance.hard);

  CampaignOptions& options = slice.options;
  options.runs = runs_of_next_slice() * options.shard.count;
  options.jobs = allowance.jobs;
  options.on_progress = nullptr;
  if (slices_ != 0) options.seed = static_cast<std::uint32_t>(fold(options.seed, slices_));
  options.history = options.history && stage_ == Stage::first;
  options.stores_first_pass = !outcome_.campaign || options.record_all;
  const std::optional<Nanoseconds> soft = stage_ == Stage::find_pass ? allowance.hard : allowance.soft;
  options.time = allowance.hard ? soft : std::nullopt;
  options.soft_time = allowance.hard ? std::nullopt : soft;
  if (allowance.hard) options.grace = *allowance.hard - *soft;
  options.shrink_time = options.shrink_time ? options.shrink_time : allowance.shrink_time;
  if (most_runs_ != kUnlimited) options.settings.without.add(Variation::lateness);
  if (stage_ == Stage::find_pass) {
    options.looks_for_pass = options.keep_going = true;
    options.shrink = false;
    options.strategy = Strategy::portfolio;
  }
  if (stage_ == Stage::apart && !failure_->findings.empty() &&
      !failure_->findings.front().original.has(trait::kWrapper)) {
    aim_at(options, source_of(failure_->findings.front().recording));
    options.strategy = Strategy::portfolio;
  }
  return slice;
}

void TestState::take(SliceResult result) {
  const CampaignResult& campaign = result.campaign;
  outcome_.elapsed += result.elapsed;
  outcome_.runs += campaign.runs;
  outcome_.most_tasks = std::max(outcome_.most_tasks, campaign.tally.most_tasks);
  note_footprint(campaign);
  if (test_->role != SuiteTest::Role::test) return take_fixture(std::move(result));
  if (result.error && outcome_.status == Status::flaky) return finish(Status::flaky, outcome_.reason);
  if (result.error) return finish(Status::inconclusive, Reason::cannot_run, std::move(*result.error));
  if (campaign.interrupted && !has_bug(campaign)) return;

  if (stage_ == Stage::find_pass) time_of_failed_runs_ += result.elapsed;
  const bool is_cut =
      is_cut_short(campaign) || (stage_ == Stage::find_pass && limit_ && result.elapsed >= *limit_);
  // Without a limit of the suite's, it was the test's own TIMEOUT.
  if (is_cut && (!limit_ || (test_->timeout && *test_->timeout < *limit_ && result.elapsed < *limit_)))
    return finish(Status::inconclusive, Reason::cannot_run, "it ran natively for longer than its TIMEOUT");
  cut_at_ = is_cut ? limit_ : std::nullopt;
  if (stage_ == Stage::native) return take_native(result);
  if (stage_ == Stage::find_pass) return take_pass_search(campaign);
  if (!is_cut) return take_search(std::move(result.campaign));
  // The same runs are made again with more time. If there is none, what has passed so far stands, as under
  // `run`.
  if (campaign.out_of_time && outcome_.status != Status::flaky) {
    outcome_.status = Status::inconclusive;
    outcome_.reason = Reason::out_of_time;
  } else if (!campaign.out_of_time && stage_ != Stage::apart) {
    take_pass(std::move(result.campaign));
  }
}

void TestState::note_footprint(const CampaignResult& result) {
  const auto add = [this](const recorder::Run& run) {
    const std::vector<recorder::Message> names = run.trace.messages(NoteKind::shared_name);
    for (const recorder::Message& name : names) footprint_.names.insert(recorder::as_argument(name));
    footprint_.has_more =
        footprint_.has_more || names.size() >= kMostListedNames || run.outcome.has(trait::kWrapper);
  };
  if (result.first_pass) add(result.first_pass->run);
  for (const Finding& finding : result.findings) add(finding.recording.run);
  const std::uint32_t unnamed = trait::kStartedChild | (footprint_.names.empty() ? trait::kChangedFiles : 0);
  footprint_.has_more = footprint_.has_more || (result.tally.traits & unnamed) != 0;
}

void TestState::take_fixture(SliceResult result) {
  if (result.error) return finish(Status::inconclusive, Reason::cannot_run, std::move(*result.error));
  if (result.campaign.interrupted) return finish(Status::inconclusive, Reason::interrupted);
  outcome_.runs = 1;
  if (result.has_skipped) return finish(Status::skipped, Reason::skipped_itself);
  if (result.native_passes != 0) return finish(Status::pass, Reason::fixture);
  finish(Status::broken, Reason::fixture_failed, std::move(result.native_output));
}

void TestState::take_native(const SliceResult& result) {
  if (result.native_passes != 0 && result.native_failures != 0)
    return call_flaky(Reason::sometimes_passes_natively);
  if (result.native_passes == kNativeLaunches) return finish(Status::suspect, Reason::passes_natively);
  if (result.native_failures == kNativeLaunches) finish(Status::broken, Reason::always_fails);
}

void TestState::take_pass_search(const CampaignResult& result) {
  ++slices_;
  if (shows_pass(result)) return call_flaky();
  if (result.findings.empty()) {
    if (!cut_at_) finish(Status::inconclusive, Reason::not_compared);
    return;
  }
  for (const Finding& finding : result.findings) failed_runs_ += finding.count;
  if (failed_runs_ < kRunsToCallBroken) return;
  cut_at_.reset();
  if (has_passed_) return finish(Status::inconclusive, Reason::left_over);
  // A bubble is explored also when its program is launched by itself.
  if (!result.findings.front().recording.launch.test.empty())
    return finish(Status::broken, Reason::always_fails);
  stage_ = Stage::native;
}

void TestState::take_search(CampaignResult result) {
  ++slices_;
  if (stage_ == Stage::pins) ++pins_done_;
  has_passed_ = has_passed_ || shows_pass(result);
  if (result.verdict != Verdict::pass) {
    failure_ = std::move(result);
    stage_ = Stage::suspicion;
    return;
  }
  if (result.first_pass && has_skipped(result.first_pass->run) &&
      result.tally.most_tasks == result.first_pass->run.outcome.tasks && !outcome_.campaign) {
    take_pass(std::move(result));
    return finish(Status::skipped, Reason::skipped_itself);
  }
  outcome_.was_kept_apart = outcome_.was_kept_apart || stage_ == Stage::apart;
  failure_.reset();
  is_spent_ = result.coverage.exhausted ||
              (outcome_.most_tasks < 2 && result.distinct <= 1 && result.varied.empty()) ||
              (is_only_search_ && stage_ != Stage::pins);
  const bool needs_first = stage_ == Stage::pins && pins_done_ == test_->pins.size() && runs_left() != 0;
  take_pass(std::move(result));
  go_on_searching();
  if (needs_first) stage_ = Stage::first;
}

void TestState::take_pass(CampaignResult result) {
  has_passed_ = true;
  outcome_.still_finding = result.coverage.last_novelty > result.runs / 2;
  if (outcome_.status != Status::flaky) {
    outcome_.status = Status::pass;
    outcome_.reason = outcome_.most_tasks < 2 ? Reason::nothing_to_explore : Reason::none;
  }
  if (outcome_.campaign) return;
  if (result.first_pass) result.first_pass->run.trace = {};
  outcome_.campaign = std::move(result);
}

void TestState::go_on_searching() {
  stage_ = is_spent_ || runs_left() == 0 ? Stage::done : Stage::search;
  if (pins_done_ < test_->pins.size()) stage_ = Stage::pins;
}

void TestState::call_flaky(Reason reason) {
  finish(Status::flaky, reason);
  cut_at_.reset();
  is_spent_ = is_spent_ || is_only_search_;
  const bool may_hide_more = !options_->keep_going && options_->settings.clock == Clock::loaded &&
                             most_runs_ == kUnlimited &&
                             std::ranges::all_of(outcome_.campaign->findings, rests_on_lateness);
  if (may_hide_more) most_runs_ = outcome_.runs + kRunsWithoutLateness;
  if (options_->keep_going || may_hide_more) go_on_searching();
}

void TestState::accept_failure() {
  CampaignResult result = std::move(*failure_);
  failure_.reset();
  if (result.first_pass) result.first_pass->run.trace = {};
  if (outcome_.status == Status::flaky) {
    is_spent_ = is_spent_ || !has_bug(result);
    std::vector<Finding>& known = outcome_.campaign->findings;
    for (Finding& finding : result.findings) {
      const auto is_same = [&](const Finding& other) {
        return other.original.verdict() == finding.original.verdict() &&
               other.recording.cause == finding.recording.cause;
      };
      const auto same = std::ranges::find_if(known, is_same);
      if (finding.original.verdict() == Verdict::inconclusive) continue;
      if (same == known.end()) {
        known.push_back(std::move(finding));
      } else if (rests_on_lateness(*same) && !rests_on_lateness(finding)) {
        *same = std::move(finding);
      }
    }
    std::ranges::stable_partition(known, std::not_fn(rests_on_lateness));
    return call_flaky(outcome_.reason);
  }
  const CampaignResult& campaign = outcome_.campaign.emplace(std::move(result));
  if (!has_bug(campaign)) return finish(Status::inconclusive, Reason::no_answer);
  const Finding& finding = campaign.findings.front();
  const recorder::TestRules& rules = test_->launch.rules;
  if (finding.recording.launch.start != 0 && finding.original.verdict() == Verdict::failure &&
      (rules.will_fail || !rules.pass_patterns.empty()))
    return finish(Status::inconclusive, Reason::script_with_rules);
  // With no pass since, the failure may be on a file that an earlier run, or another test, has left.
  const bool may_be_left_over =
      !campaign.first_pass && (!footprint_.names.empty() || finding.original.has(trait::kChangedFiles));
  if ((has_passed_ && !may_be_left_over) || needs_no_pass(finding.original.verdict())) return call_flaky();
  outcome_.status = Status::inconclusive;
  outcome_.reason = Reason::not_compared;
  failed_runs_ = 1;
  stage_ = Stage::find_pass;
}

void TestState::doubt_failure(const TestState& neighbour) {
  const recorder::Recording* failure = failure_->findings.empty() ? nullptr : failure_->recording();
  is_failure_doubtful_ =
      footprint_.shares_name_with(neighbour.footprint_) || failure == nullptr || !failure->origin.confirmed;
  outcome_.detail = neighbour.test_->name;
  stays_apart_ = true;
  stage_ = Stage::apart;
}

void TestState::finish(Status status, Reason reason, std::string detail) {
  outcome_.status = status;
  outcome_.reason = reason;
  outcome_.detail = std::move(detail);
  stage_ = Stage::done;
}

void TestState::stop(bool is_interrupted) {
  if (stage_ == Stage::apart && is_failure_doubtful_ && outcome_.status != Status::flaky)
    finish(Status::inconclusive, Reason::not_alone, outcome_.detail);
  if (stage_ == Stage::suspicion || stage_ == Stage::apart) accept_failure();
  // A search that was cancelled must not look green.
  if (stage_ != Stage::done && is_interrupted && outcome_.status != Status::flaky)
    finish(Status::inconclusive, Reason::interrupted);
  stage_ = Stage::done;
}

}  // namespace reweave::replay
