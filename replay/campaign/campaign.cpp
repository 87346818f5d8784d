#include "replay/campaign/campaign.h"

#include <sched.h>

#include <algorithm>

#include "recorder/runner/interrupt.h"
#include "replay/campaign/distinct.h"
#include "replay/campaign/findings.h"
#include "replay/campaign/judge.h"
#include "replay/exhaustive/planner.h"
#include "replay/pin/portable.h"
#include "replay/search/nearby.h"
#include "replay/search/portfolio.h"

namespace reweave::replay {
namespace {

using recorder::Job;
using recorder::Run;
using Stopwatch = std::chrono::steady_clock;

constexpr Nanoseconds kProgressInterval = std::chrono::milliseconds(100);

/// A batch is this share of the runs so far, so the search reacts at once while it knows little. Sizes never
/// depend on time, or a seed would not decide a campaign.
constexpr std::uint64_t kBatchGrowth = 16;

Schedule schedule_of(const Centre& centre) {
  return centre.pinned ? *centre.pinned : directives_of(centre.recording.run.trace);
}

class Campaign {
 public:
  Campaign(Session& session, const CampaignOptions& options)
      : session_(&session),
        options_(&options),
        settings_(options.settings),
        budget_(share_of(options.runs, options.shard)),
        findings_(session, options, result_),
        races_(session, options.suppressions, result_.races) {
    result_.seed = options.seed;
    result_.clock = settings_.clock;
    settings_.data_seed = seed();
  }

  CampaignResult run() && {
    try {
      open();
      while (!search()) {
      }
    } catch (const recorder::Interrupted&) {
      result_.interrupted = true;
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

  [[nodiscard]] bool is_over() const {
    if (!result_.findings.empty() && !options_->keep_going) return true;
    return result_.runs >= budget_ || (options_->time && result_.runs != 0 && elapsed() >= *options_->time);
  }

  /// Runs the schedules that are known to be of interest.
  void open() {
    if (options_->from) {
      const Schedule schedule = schedule_of(*options_->from);
      const Run& like = options_->from->recording.run;
      races_.adopt(like);
      settings_ = adapted(like);
      result_.directives = schedule.size();
      follow(like, schedule);
    }
    if (!options_->history || options_->strategy == Strategy::exhaustive || options_->shard.index != 1)
      return;
    for (const recorder::Recording& earlier : findings_.history()) {
      if (!is_over())
        follow(earlier.run, portable_schedule(source_of(earlier), session_->factory().launch()));
    }
  }

  /// The campaign's settings, with what makes an earlier run the same run.
  [[nodiscard]] Settings adapted(const Run& like) const {
    const Settings& earlier = like.settings;
    Settings settings = settings_;
    settings.cpus = earlier.cpus;
    settings.data_seed = earlier.data_seed;
    settings.patience = earlier.patience;
    // With them the clock could be made late where its policy forbids that, if the program has changed.
    const bool has_late_clock = like.outcome.late_timers != 0 && settings.clock != Clock::late;
    settings.literal_steps = has_late_clock ? 0 : earlier.literal_steps;
    return settings;
  }

  void follow(const Run& like, Schedule schedule) {
    Trial trial = directed_trial(like, std::move(schedule));
    trial.settings = adapted(like);
    Run run = session_->run(trial);
    if (result_.runs == 0) result_.directives_followed = session_->directives_followed();
    const Outcome& outcome = run.outcome;
    count({.runs = 1, .steps = outcome.steps, .most_tasks = outcome.tasks, .traits = outcome.traits}, 1);
    distinct_.add(outcome.trace_hash);
    judge(std::move(run));
  }

  [[nodiscard]] std::unique_ptr<Planner> make_planner() const {
    if (options_->strategy == Strategy::exhaustive) return make_exhaustive(*options_, seed());
    std::unique_ptr<Planner> planner = make_portfolio(options_->strategy, seed());
    if (!options_->from) return planner;
    return make_nearby(schedule_of(*options_->from), seed(), options_->from->nearby_runs, std::move(planner));
  }

  /// Returns false if it has to begin again, since the program turned out to need something.
  bool search() {
    planner_ = make_planner();
    searched_ = 0;
    while (!is_over()) {
      dispatch();
      findings_.flush(false);
      if (ordered_.empty()) break;
      Job* job = await();
      if (job == nullptr) continue;
      ordered_.erase(job);
      if (job->lane().outcome.ending >= Ending::refused) {
        stop_jobs();
        session_->took_message(*job);
        return false;
      }
      const std::uint64_t revision = races_.revision();
      take(*job);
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
      const std::uint64_t runs = options_->record_all ? 1 : std::max<std::uint64_t>(wanted, 1);
      job.clear();
      Lane& lane = job.lane();
      lane.order = {.settings = settings_, .input = session_->factory().input().state()};
      lane.learned.size = 0;
      lane.learned.append(races_.learned());
      if (options_->from)
        lane.test_input.append(directed_trial(options_->from->recording.run, {}).test_input);
      if (!planner_->fill(lane, runs)) return;
      job.start();
      ordered_[&job] = runs;
    }
  }

  Job* await() {
    if (recorder::interrupted()) throw recorder::Interrupted();
    if (options_->on_progress && elapsed() >= next_progress_) {
      next_progress_ = elapsed() + kProgressInterval;
      Progress progress{result_.runs, distinct_.count(), result_.findings.size(), elapsed()};
      for (const auto& [job, runs] : ordered_) progress.runs += job->lane().tally.runs;
      if (options_->strategy == Strategy::exhaustive) progress.exhaustion = planner_->coverage().exhaustion;
      options_->on_progress(progress);
    }
    return session_->factory().await_any(kProgressInterval);
  }

  void take(const Job& job) {
    const Lane& lane = job.lane();
    const std::uint64_t runs = planner_->learn(lane);
    searched_ += lane.tally.runs;
    count(lane.tally, runs);
    for (const std::uint64_t hash : lane.hashes.view()) distinct_.add(hash);
    races_.learn(lane.lessons.view());
    const bool is_wanted = (!result_.first_pass || options_->record_all) && runs != 0;
    if (lane.outcome.ending != Ending::completed || is_wanted || races_.wants(lane.outcome)) {
      judge(job.last_run());
    }
  }

  void count(const Tally& tally, std::uint64_t runs) {
    result_.runs += runs;
    result_.tally.runs += tally.runs;
    result_.tally.steps += tally.steps;
    result_.tally.most_tasks = std::max(result_.tally.most_tasks, tally.most_tasks);
    result_.tally.traits |= tally.traits;
  }

  void judge(Run run) {
    run = races_.review(std::move(run));
    const std::uint64_t number = std::max<std::uint64_t>(result_.runs, 1);
    if (run.outcome.ending != Ending::completed) {
      if (findings_.count_if_known(run)) return;
      if (!shared_name_of(run).empty()) run = repeat_alone(std::move(run));
      if (!options_->keep_going) stop_jobs(false);
      run = second_opinion(*session_, std::move(run));
      if (run.outcome.ending != Ending::completed) {
        findings_.add_failure(std::move(run), number);
        return;
      }
      settings_.patience = std::max(settings_.patience, run.settings.patience);
      settings_.compute_limit = std::max(settings_.compute_limit, run.settings.compute_limit);
    }
    if (!result_.first_pass || options_->record_all) findings_.add_pass(std::move(run), number);
  }

  /// The run may have failed only because a parallel one used the same file or address. The other jobs are
  /// left to finish, since a run that is cut short does not clean up.
  Run repeat_alone(Run run) {
    if (options_->jobs == 1 || searched_ <= 1 || std::exchange(one_at_a_time_, true)) return run;
    for (abandoned_ = true; !ordered_.empty();) ordered_.erase(await());
    Run alone = session_->run(directed_trial(run, directives_of(run.trace)));
    if (alone.outcome.ending == Ending::completed) {
      result_.remarks.push_back(
          shared_name_of(run) +
          " A run that failed beside others passed alone, so the rest were made one at a "
          "time. To keep them parallel, put files under $TMPDIR and bind to port 0.");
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
    std::ranges::stable_partition(result_.findings, [](const Finding& finding) {
      return finding.original.verdict() != Verdict::inconclusive;
    });
    if (!result_.findings.empty()) {
      result_.verdict = result_.findings.front().original.verdict();
    } else if (result_.interrupted) {
      result_.verdict = Verdict::inconclusive;
    }
    result_.distinct = std::min(distinct_.count(), result_.tally.runs);
    result_.distinct_is_exact = distinct_.is_exact();
    if (planner_) result_.coverage = planner_->coverage();
    if (const std::optional<Exhaustion>& search = result_.coverage.exhaustion) {
      result_.deterministic = result_.deterministic && !search->observations.has(exploration::Gap::diverged);
      result_.distinct = std::min(result_.distinct, result_.runs);
    }
    result_.coverage.exhausted = result_.coverage.exhausted && !abandoned_ && result_.deterministic;
    result_.elapsed = elapsed();
  }

  Session* session_;
  const CampaignOptions* options_;
  Stopwatch::time_point start_ = Stopwatch::now();
  Nanoseconds next_progress_ = kProgressInterval;
  Settings settings_;
  std::uint64_t budget_;
  CampaignResult result_;
  Findings findings_;
  RaceBook races_;
  std::unique_ptr<Planner> planner_;
  std::uint64_t searched_ = 0;             ///< Runs that this planner has seen.
  std::map<Job*, std::uint64_t> ordered_;  ///< The busy jobs, and the most runs that each may make.
  bool abandoned_ = false;                 ///< A batch was cut short behind the planner's back.
  bool one_at_a_time_ = false;             ///< Parallel runs may disturb each other.
  DistinctCount distinct_;
};

}  // namespace

std::size_t available_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? static_cast<std::size_t>(CPU_COUNT(&cpus)) : 1;
}

/// A program that sizes its pool by the number of CPUs would have nothing to explore with one.
Settings default_settings() {
  return {.cpus = static_cast<std::uint32_t>(std::max<std::size_t>(available_cpus(), 2))};
}

CampaignResult run_campaign(Session& session, const CampaignOptions& options) {
  return Campaign(session, options).run();
}

}  // namespace reweave::replay
