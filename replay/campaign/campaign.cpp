#include "replay/campaign/campaign.h"

#include <sched.h>

#include <algorithm>
#include <csignal>
#include <functional>
#include <tuple>

#include "replay/campaign/distinct.h"
#include "replay/campaign/earlier_run.h"
#include "replay/campaign/findings.h"
#include "replay/campaign/process_ids.h"
#include "replay/campaign/restarts.h"
#include "replay/campaign/totals.h"
#include "replay/run/interrupt.h"
#include "replay/run/program.h"
#include "replay/run/target.h"
#include "replay/run/test_output.h"
#include "replay/schedule/portable.h"
#include "replay/search/clock_pace.h"
#include "replay/search/exhaustive.h"
#include "replay/search/nearby.h"
#include "replay/search/portfolio.h"
#include "replay/search/setups.h"
#include "replay/search/site_policy.h"
#include "replay/triage/framework_handlers.h"
#include "replay/triage/judge.h"
#include "replay/triage/unseen_order.h"
#include "report/wording/sentences.h"

namespace reweave::replay {
namespace {

using recorder::Run;
using Stopwatch = std::chrono::steady_clock;

constexpr Nanoseconds kProgressInterval = std::chrono::milliseconds(100);

/// A batch is this share of the runs so far, so the search reacts at once while it knows little. Sizes never
/// depend on time, or a seed would not decide a campaign.
constexpr std::uint64_t kBatchGrowth = 16;

/// After a failure that needs lateness, up to this many runs go on without it.
constexpr std::uint64_t kRunsWithoutLateness = 500;
/// Then rounds of up to this many runs look for the same failure with less lateness.
constexpr std::uint64_t kRunsWithLessLateness = 120;
constexpr int kMostLatenessRounds = 6;

bool needs_lateness(const Finding& finding) { return finding.recording.run.outcome.late_timers != 0; }

SetupScope scope_of(const Factory& factory, const CampaignOptions& options) {
  return {.is_varied = options.strategy != Strategy::exhaustive,
          .is_whole_program = factory.launch().test.empty(),
          .may_start_later = factory.position() < Position::script};
}

Schedule schedule_of(const StartingPoint& origin, const recorder::Launch& launch) {
  if (origin.is_portable) return portable_schedule(origin.source, explored_program(launch));
  return origin.source.pinned ? *origin.source.pinned : directives_of(origin.source.recording.run.trace);
}

class Campaign {
 public:
  Campaign(Session& session, const CampaignOptions& options)
      : session_(&session),
        options_(&options),
        settings_(options.settings),
        budget_(share_of(options.runs, options.shard)),
        restarts_(session, options.strategy != Strategy::exhaustive),
        findings_(session, options, result_),
        races_(session, options.suppressions, result_.races),
        setups_(scope_of(session.factory(), options), ~seed()),
        sites_(options.settings.without.has(Variation::atomics) ? 0 : kUsualLockedLimit,
               options.strategy == Strategy::exhaustive) {
    result_.seed = options.seed;
    result_.clock = settings_.clock;
    result_.start_time = settings_.start_time;
    result_.most_lateness = settings_.most_lateness();
    settings_.data_seed = seed();
    // A recording of version 1 does not say what the library left alone.
    if (settings_.version < 2 && !session.factory().launch().test.empty())
      settings_.without = settings_.without | (kOffInLibrary - VariationSet::of({Variation::lateness}));
    settings_.version = kFormatVersion;
    settings_.has_peers = session.factory().has_peers();
    settings_.process_id = process_id_for(session.factory(), settings_);
    settings_.unhandled_signals = 0;
    one_at_a_time_ = settings_.has_peers;
    if (options.time) findings_.set_deadline(start_ + *options.time + options.grace);
  }

  CampaignResult run() && {
    try {
      open();
      while (!search()) {
      }
      stop_jobs();
      search_with_less_lateness();
      if (result_.findings.empty()) judge_presumed_order();
      findings_.leave_reported_files();
    } catch (const Interrupted& interruption) {
      note(interruption.reason);
    }
    stop_jobs();
    findings_.flush(true);
    conclude();
    return std::move(result_);
  }

 private:
  static std::uint64_t share_of(std::uint64_t runs, const Shard& shard) {
    return runs / shard.count + (shard.index <= runs % shard.count ? 1 : 0);
  }

  [[nodiscard]] std::uint64_t seed() const { return fold(fold(options_->seed, 1), options_->shard.index); }
  [[nodiscard]] Nanoseconds elapsed() const { return Stopwatch::now() - start_; }

  /// Whether there is a failure, other than the one that search_with_less_lateness is trying to better.
  [[nodiscard]] bool has_new_finding() const {
    if (!known_lateness_) return !result_.findings.empty();
    return result_.findings.size() > 1 ||
           result_.findings.front().recording.run.outcome.lateness < *known_lateness_;
  }

  [[nodiscard]] bool is_over() const {
    if (is_spent_ || (has_new_finding() && !options_->keep_going)) return true;
    if (options_->looks_for_pass && result_.first_pass) return true;
    return result_.runs >= budget_ || is_late();
  }

  [[nodiscard]] bool is_late() const {
    const std::optional<Nanoseconds> limit = options_->time ? options_->time : options_->soft_time;
    return limit && result_.runs != 0 && elapsed() >= *limit;
  }

  [[nodiscard]] bool sees_every_run() const {
    return options_->record_all || session_->factory().launch().rules.can_fail_a_success();
  }

  void note(Interrupted::Reason reason) {
    using Reason = Interrupted::Reason;
    result_.interrupted = reason == Reason::signal;
    if (reason == Reason::wrapper) {
      result_.remarks.push_back(message(Topic::stopped_by_wrapper, name(), result_.runs));
      if (result_.recording() == nullptr)
        result_.unjudged = Run{.outcome = {.ending = Ending::killed, .code = SIGKILL}};
    }
    if (reason != Reason::time || !result_.findings.empty()) return;
    result_.out_of_time = result_.runs == 0 || is_judging_;
    if (!result_.out_of_time && !ordered_.empty()) result_.remarks.push_back(message(Topic::run_not_judged));
  }

  [[nodiscard]] std::string name() const {
    const std::string path = explored_program(session_->factory().launch());
    return path.substr(path.rfind('/') + 1);
  }

  /// Runs the schedules that are known to be of interest.
  void open() {
    if (options_->looks_for_pass) take_single(session_->run({.settings = settings_}));
    if (options_->from) {
      origin_ = schedule_of(*options_->from, session_->factory().launch());
      const Run& like = options_->from->source.recording.run;
      races_.adopt(like);
      sites_.adopt(like);
      settings_ = adapted(settings_, like, *options_);
      result_.directives = static_cast<std::uint64_t>(std::ranges::count_if(
          origin_, [](const Directive& directive) { return directive.kind != Directive::Kind::ignore; }));
      follow(options_->from->source.recording, origin_);
    }
    if (!options_->history || options_->strategy == Strategy::exhaustive || options_->shard.index != 1)
      return;
    for (const recorder::Recording& earlier : findings_.history()) {
      if (!is_over())
        follow(earlier,
               portable_schedule(source_of(earlier), explored_program(session_->factory().launch())));
    }
  }

  void follow(const recorder::Recording& earlier, Schedule schedule) {
    auto [run, directives] = follow_earlier(*session_, settings_, earlier, std::move(schedule), *options_);
    if (result_.runs == 0) result_.directives_followed = directives;
    take_single(std::move(run));
  }

  void take_single(Run run) {
    const Outcome& outcome = run.outcome;
    count({.runs = 1, .steps = outcome.steps, .most_tasks = outcome.tasks, .traits = outcome.traits}, 1);
    distinct_.add(outcome.trace_hash);
    judge(std::move(run));
  }

  [[nodiscard]] std::unique_ptr<Planner> make_planner() const {
    if (options_->strategy == Strategy::exhaustive)
      return make_exhaustive(
          {options_->exhaustive, settings_.races, options_->runs, options_->jobs, options_->keep_going},
          seed());
    // Each round with less lateness is to try new schedules.
    std::unique_ptr<Planner> planner =
        make_portfolio(options_->strategy, known_lateness_ ? fold(seed(), result_.runs) : seed());
    if (!options_->from) return planner;
    return make_nearby(origin_, seed(), options_->from->nearby_runs, std::move(planner));
  }

  /// Returns false if it has to begin again, since there are new switch points or its runs are in doubt.
  bool search() {
    planner_ = make_planner();
    searched_ = 0;
    // When the time is up, the runs that have started are left to end, since one that is killed does not
    // clean up.
    while (!is_over() || (is_late() && !has_new_finding() && !is_spent_)) {
      if (!is_late()) dispatch();
      findings_.flush(false);
      if (ordered_.empty()) break;
      Job* job = await();
      if (job == nullptr) continue;
      ordered_.erase(job);
      if (job->lane().outcome.ending >= Ending::refused) std::ignore = session_->last_run(*job);
      const std::uint64_t revision = races_.revision();
      take(*job);
      if (std::exchange(is_in_doubt_, false)) {
        forget_runs();
        return false;
      }
      // New switch points make a new tree of schedules.
      if (options_->strategy == Strategy::exhaustive && races_.revision() != revision && !is_over()) {
        stop_jobs();
        abandoned_ = false;
        return false;
      }
      abandoned_ = abandoned_ || races_.revision() != revision;
    }
    return true;
  }

  /// Goes on after a failure that needs lateness. Another schedule may need less of it. And a bound on time
  /// that is too tight fails at once, so it would hide a deadlock that takes longer to find.
  void search_with_less_lateness() {
    const auto is_only_late = [this] {
      return result_.findings.size() == 1 && needs_lateness(result_.findings.front());
    };
    if (settings_.clock != Clock::loaded || options_->keep_going || options_->from || !is_only_late()) return;
    const std::uint64_t runs = result_.runs;
    const std::uint64_t budget = budget_;
    const auto search_within = [&](Nanoseconds lateness, std::uint64_t more_runs) {
      known_lateness_ = result_.findings.front().recording.run.outcome.lateness;
      settings_.max_late = lateness;
      setups_.make_every_run_late();
      budget_ = std::min(budget, result_.runs + more_runs);
      while (!search()) {
      }
      stop_jobs();
      return has_new_finding();
    };
    search_within({}, kRunsWithoutLateness);
    for (int round = 0; options_->shrink && round < kMostLatenessRounds && is_only_late(); ++round) {
      const Nanoseconds least = result_.findings.front().recording.run.outcome.lateness;
      if (!search_within(least / 2, kRunsWithLessLateness) &&
          !search_within(least - least / 10, kRunsWithLessLateness))
        break;
    }
    std::ranges::stable_partition(result_.findings, std::not_fn(needs_lateness));
    if (result_.findings.size() > 1) return;
    result_.runs_with_less_lateness = result_.runs - std::min(result_.runs, runs);
    result_.findings.front().count = 1;
    result_.runs = runs;
  }

  /// The first run goes alone: it may show that the command is a wrapper, and the planners build on it.
  void dispatch() {
    const std::size_t jobs = searched_ == 0 || one_at_a_time_ ? 1 : options_->jobs;
    for (std::size_t index = 0; index < jobs; ++index) {
      std::uint64_t left = budget_ - result_.runs;
      for (const auto& [job, runs] : ordered_) left -= std::min(left, runs);
      if (left == 0) return;
      Job& job = session_->factory().job(index);
      if (job.busy()) continue;
      const std::uint64_t wanted =
          std::min({searched_ / kBatchGrowth, left / jobs, std::uint64_t{kMaxBatchRuns}});
      job.clear();
      Lane& lane = job.lane();
      lane.order = {.settings = settings_, .sets_folder_aside = true, .clears_folders = true};
      std::uint64_t runs =
          pace_.choose(lane.order.settings, sees_every_run() ? 1 : std::max<std::uint64_t>(wanted, 1));
      restarts_.assign(lane.order);
      lane.order.settings.process_id = process_id_of_job(session_->factory(), settings_, index);
      lane.learned.size = 0;
      lane.learned.append(races_.learned());
      runs = sites_.prepare(lane, runs);
      if (options_->from)
        lane.test_input.append(directed_trial(options_->from->source.recording.run, {}).test_input);
      if (!planner_->fill(lane, runs)) return;
      setups_.assign(lane);
      sites_.fit_plans(lane);
      session_->factory().start(job);
      ordered_[&job] = runs;
    }
  }

  Job* await() {
    for (const auto& [job, runs] : ordered_) job->lane().last_run = is_late();
    if (options_->on_progress && elapsed() >= next_progress_) {
      next_progress_ = elapsed() + kProgressInterval;
      Progress progress{result_.runs, distinct_.count(), result_.findings.size(), elapsed()};
      for (const auto& [job, runs] : ordered_) progress.runs += job->lane().tally.runs;
      if (options_->strategy == Strategy::exhaustive) progress.exhaustion = planner_->coverage().exhaustion;
      options_->on_progress(progress);
    }
    return session_->factory().await(kProgressInterval);
  }

  void take(const Job& job) {
    const Lane& lane = job.lane();
    const std::uint64_t runs = planner_->learn(lane);
    setups_.learn(lane);
    searched_ += lane.tally.runs;
    pace_.learn(lane.order.settings, lane.tally);
    count(lane.tally, runs);
    for (const std::uint64_t hash : lane.hashes.view()) distinct_.add(hash);
    races_.learn(lane.new_facts.view());
    sites_.learn(lane);
    const bool is_wanted = (!result_.first_pass || sees_every_run()) && runs != 0;
    std::optional<Run> last;
    if (lane.outcome.ending != Ending::completed || is_wanted || races_.wants(lane.outcome))
      last = session_->last_run(job);
    const RunStart start = lane.start;
    if (!restarts_.learn(job)) return distrust(start);
    if (last) judge(std::move(*last));
    if (!result_.deterministic) restarts_.turn_off(ForkReason::mismatch);
  }

  /// A run that started so is not what a fresh process makes of the same schedule.
  void distrust(RunStart start) {
    restarts_.distrust(start);
    if (start == RunStart::shared) return;
    is_in_doubt_ = true;
    result_.remarks.push_back(message(Topic::snapshot_differed));
  }

  void forget_runs() {
    stop_jobs(false);
    abandoned_ = false;
    result_.runs = 0;
    result_.tally = {.traits = result_.tally.traits};
    distinct_ = {};
  }

  void count(const Tally& tally, std::uint64_t runs) {
    result_.runs += runs;
    result_.tally.runs += tally.runs;
    result_.tally.steps += tally.steps;
    result_.tally.restored += tally.restored;
    result_.tally.most_tasks = std::max(result_.tally.most_tasks, tally.most_tasks);
    result_.tally.traits |= tally.traits;
    result_.tally.unmodelled |= tally.unmodelled;
    if ((tally.traits & trait::kChangedFiles) != 0) one_at_a_time_ = true;
  }

  void judge(Run run) {
    run.settings.max_late = options_->settings.max_late;  // `verify` is to search as far as the user asked.
    const bool is_first = !std::exchange(has_judged_, true);
    if (is_first && session_->factory().position() < Position::script && ran_no_test(run.output))
      throw recorder::Error(name() + " ran no test: its filter selects none, or only disabled ones");
    if (is_first && runs_once(run)) return judge_only_run(std::move(run));
    if (has_found_loop(run)) run = repeat_with_known_loop(*session_, std::move(run));
    races_.adopt(run);
    run = races_.review(std::move(run));
    const std::uint64_t number = std::max<std::uint64_t>(result_.runs, 1);
    if (run.outcome.ending != Ending::completed) {
      if (findings_.count_if_known(run)) return;
      const bool was_hurried = run.settings.hurries_clock();
      is_judging_ = true;
      const std::uint64_t first_hash = run.outcome.trace_hash;
      run = reconsider(std::move(run));
      if (run.outcome.trace_hash != first_hash) run = races_.review(std::move(run));
      is_judging_ = false;
      if (run.outcome.ending == Ending::left_over && settings_.has_peers) {
        result_.remarks.push_back(message(Topic::peers_served_few, --result_.runs, name()));
        return;
      }
      if (run.outcome.ending != Ending::completed) {
        // Every later run would meet what a failure that cannot be repeated has left behind.
        const bool may_have_left_files = run.outcome.has(trait::kChangedFiles);
        const bool can_repeat = run.outcome.ending != Ending::left_over &&
                                run.outcome.ending != Ending::killed &&
                                run.outcome.ending != Ending::computing;
        const RunStart start = run.live.start;
        const Findings::Added added = findings_.add_failure(std::move(run), number, can_repeat);
        if (added == Findings::Added::dropped) distrust(start);
        if (added == Findings::Added::unconfirmed && may_have_left_files) is_spent_ = true;
        return;
      }
      if (was_hurried) {
        pace_.never_hurry();
        settings_.patience = run.settings.patience;
      }
    }
    if (!result_.first_pass || options_->record_all) findings_.add_pass(std::move(run), number, true);
  }

  void judge_presumed_order() {
    is_judging_ = true;
    for (Run& run : races_.withdraw_presumed_order()) {
      if (result_.findings.empty()) judge(std::move(run));
    }
    is_judging_ = false;
  }

  /// Whether the first run is also the last, and if so, says why.
  bool runs_once(const Run& run) {
    const Factory& factory = session_->factory();
    const Outcome& outcome = run.outcome;
    if (!factory.launch().test.empty()) return false;
    if (is_part_of_wrapper(factory.position(), outcome)) return true;
    if (cannot_be_repeated(outcome)) {
      result_.remarks.push_back(message(Topic::ran_once));
      return true;
    }
    const bool has_served = outcome.has(factory.position() == Position::background ? trait::kHeardOutside
                                                                                   : trait::kServedOutside);
    if (factory.signal_received() != 0 || (settings_.has_peers && has_served)) {
      result_.remarks.push_back(message(Topic::ran_once_with_peers, name()));
      return true;
    }
    return factory.position() != Position::direct && !outcome.has(trait::kStartedThread);
  }

  void judge_only_run(Run run) {
    is_spent_ = true;
    const Factory& factory = session_->factory();
    const bool is_stopped = (run.outcome.ending == Ending::killed || run.outcome.ending == Ending::signal) &&
                            run.outcome.code == factory.signal_received();
    if (interrupted() || (is_stopped && factory.position() == Position::direct)) result_.interrupted = true;
    if (is_stopped || result_.interrupted || is_part_of_wrapper(factory.position(), run.outcome)) {
      session_->factory().keep_folders({is_stopped ? "" : run.live.kept_folder});
      result_.unjudged = std::move(run);
    } else if (run.outcome.ending == Ending::completed) {
      findings_.add_pass(std::move(run), 1, false);
    } else {
      leave_undecided(run);
      findings_.add_failure(std::move(run), 1, false);
    }
  }

  /// The run to believe in place of one that did not pass.
  Run reconsider(Run run) {
    if (run.outcome.ending == Ending::killed) {
      run = session_->run(directed_trial(run, directives_of(run.trace)));
      if (run.outcome.ending == Ending::completed) {
        result_.remarks.push_back(message(Topic::run_killed));
        return run;
      }
    }
    // No machine lists one number of CPUs and reports another.
    if (run.settings.setup.cpus != 0 && setups_.seen_early().has(Variation::cpus)) {
      run.settings.setup.cpus = 0;
      run = session_->run(directed_trial(run, directives_of(run.trace)));
      if (run.outcome.ending == Ending::completed) return run;
    }
    if (run.trace.note(NoteKind::shared_name) != nullptr) run = repeat_alone(std::move(run));
    if (!options_->keep_going) stop_jobs(false);
    run = second_opinion(*session_, without_framework_handlers(*session_, std::move(run)));
    if (run.outcome.ending == Ending::completed || !result_.first_pass ||
        !fails_on_leftovers(*session_, run, result_.first_pass->run)) {
      return run;
    }
    is_spent_ = true;
    if (run.trace.note(NoteKind::shared_name) == nullptr) {
      for (recorder::Message& shared : result_.first_pass->run.trace.messages(NoteKind::shared_name))
        add_note(run, NoteKind::shared_name, std::move(shared));
    }
    run.outcome.ending = Ending::left_over;
    return run;
  }

  /// The run may have failed only because a parallel one used the same file or address. The other jobs are
  /// left to finish, since a run that is cut short does not clean up.
  Run repeat_alone(Run run) {
    if (options_->jobs == 1 || searched_ <= 1 || (std::exchange(one_at_a_time_, true) && ordered_.empty()))
      return run;
    for (abandoned_ = true; !ordered_.empty();) ordered_.erase(await());
    Run alone = session_->run(directed_trial(run, directives_of(run.trace)));
    if (alone.outcome.ending == Ending::completed) {
      result_.remarks.push_back(message(Topic::passed_alone, report::shared_names_in(run.trace)));
    }
    return alone;
  }

  /// Runs that end after the first failing one do not count.
  void stop_jobs(bool counting = true) {
    for (const auto& [job, runs] : std::exchange(ordered_, {})) {
      job->cancel();
      abandoned_ = true;
      if (!counting) continue;
      count(job->lane().tally, job->lane().tally.runs);
      for (const std::uint64_t hash : job->lane().hashes.view()) distinct_.add(hash);
    }
  }

  void conclude() {
    put_bugs_first(result_.findings);
    if (!result_.findings.empty()) {
      result_.verdict = result_.findings.front().original.verdict();
    } else if (result_.interrupted || result_.out_of_time) {
      result_.verdict = Verdict::inconclusive;
    }
    result_.distinct = std::min(distinct_.count(), result_.tally.runs);
    if (known_lateness_) result_.distinct = std::min(result_.distinct, result_.runs);
    settings_.max_late = options_->settings.max_late;
    result_.varied = setups_.varied(settings_);
    result_.turned_off = setups_.turned_off(settings_);
    result_.seen_early = setups_.seen_early() - result_.turned_off;
    result_.tally.fork_cause = restarts_.fork_cause();
    result_.distinct_is_exact = distinct_.is_exact();
    if (planner_) result_.coverage = planner_->coverage();
    if (const std::optional<Exhaustion>& search = result_.coverage.exhaustion) {
      result_.deterministic = result_.deterministic && !search->observations.has(exploration::Gap::diverged);
      result_.distinct = std::min(result_.distinct, result_.runs);
    }
    result_.coverage.exhausted = result_.coverage.exhausted && !abandoned_ && result_.deterministic;
    result_.elapsed = elapsed();
    if (result_.verdict != Verdict::pass || result_.unjudged) return;
    if (!options_->time && is_late() && result_.runs < budget_ && !result_.coverage.exhausted) {
      result_.remarks.push_back(message(Topic::stopped_after_a_minute, *options_->soft_time));
    }
    if (result_.runs > 1 && options_->jobs > 1 && (result_.tally.traits & trait::kChangedFiles) != 0)
      result_.remarks.push_back(message(Topic::one_job));
  }

  Session* session_;
  const CampaignOptions* options_;
  Stopwatch::time_point start_ = Stopwatch::now();
  Nanoseconds next_progress_ = kProgressInterval;
  Settings settings_;
  std::uint64_t budget_;
  CampaignResult result_;
  Restarts restarts_;
  Findings findings_;
  KnownRaces races_;
  ClockPace pace_;
  Setups setups_;
  SitePolicy sites_;
  std::optional<Nanoseconds> known_lateness_;  ///< Of the failure that search_with_less_lateness has so far.
  std::unique_ptr<Planner> planner_;
  std::uint64_t searched_ = 0;             ///< Runs that this planner has seen.
  std::map<Job*, std::uint64_t> ordered_;  ///< The busy jobs, and the most runs that each may make.
  bool abandoned_ = false;                 ///< A batch was cut short behind the planner's back.
  bool one_at_a_time_ = false;             ///< Parallel runs may disturb each other.
  bool has_judged_ = false;
  bool is_in_doubt_ = false;  ///< The runs so far may not be what they seem. See Restarts.
  bool is_judging_ = false;   ///< A run has not passed, and it is not yet known whether that is a bug.
  bool is_spent_ = false;     ///< No further run could show anything.
  Schedule origin_;
  DistinctCount distinct_;
};

}  // namespace

std::size_t available_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? static_cast<std::size_t>(CPU_COUNT(&cpus)) : 1;
}

/// A program that sizes its pool by the number of CPUs would have nothing to explore with one.
Settings default_settings() {
  return {.clock = Clock::loaded,
          .cpus = static_cast<std::uint32_t>(std::max<std::size_t>(available_cpus(), 2)),
          .version = kFormatVersion};
}

CampaignResult run_campaign(Session& session, const CampaignOptions& options) {
  return Campaign(session, options).run();
}

}  // namespace reweave::replay
