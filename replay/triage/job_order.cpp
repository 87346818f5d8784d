#include "replay/triage/job_order.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <ranges>

#include "replay/schedule/directives.h"
#include "report/analysis/names.h"

namespace reweave::replay {
namespace {

constexpr std::size_t kMostStartingPoints = 8;
constexpr std::uint64_t kRunsFromEachPoint = 12;
constexpr std::uint64_t kMostStepsWithJobs = 20'000;
/// For programs whose runs are slow. Others are bounded by the counts above, so a seed decides the result.
constexpr std::chrono::seconds kTimeForJobs{5};

struct JobStep {
  report::Moment moment;
  recorder::Address object = 0;
  std::string job;
  report::Frame place;
};

/// The steps that jobs made themselves, if there are any, and otherwise those of the libraries that they
/// called.
std::vector<JobStep> steps_of_jobs(const report::Names& names) {
  std::vector<JobStep> direct;
  std::vector<JobStep> indirect;
  report::MomentReader reader(names.trace());
  for (report::Moment moment; reader.next(moment);) {
    if (!moment.is(EventKind::step) || moment.object == ObjectId::none || ends_hold(moment.op) ||
        is_sequel(moment.op))
      continue;
    const report::Backtrace& backtrace = names.backtrace(moment);
    if (!backtrace.job || names.is_between_jobs(moment)) continue;
    (is_direct_step_of_job(backtrace) ? direct : indirect)
        .push_back(
            {moment, names.trace().object(moment.object).address, backtrace.job->name(), backtrace.place()});
  }
  return direct.empty() ? indirect : direct;
}

/// In another run, `early` came where the failing run has its step with the index `late`.
struct Overtaking {
  std::size_t late = 0;
  JobStep early;
  int passes = 0;
  int failures = 0;
};

std::optional<Overtaking> first_overtaking(const std::vector<JobStep>& failing,
                                           const std::vector<JobStep>& other) {
  std::map<recorder::Address, std::size_t> next;
  for (const JobStep& step : other) {
    std::size_t& index = next[step.object];
    while (index < failing.size() && failing[index].object != step.object) ++index;
    if (index == failing.size()) continue;
    if (failing[index].place.where != step.place.where) return Overtaking{index, step};
    ++index;
  }
  return std::nullopt;
}

/// Follows the failure for `steps` steps, and counts what comes of each order that chance then gives.
std::vector<Overtaking> try_from(Session& session, const recorder::Run& failure,
                                 const std::vector<JobStep>& failing, std::uint64_t steps) {
  std::vector<Overtaking> seen;
  for (std::uint64_t seed = 1; seed <= kRunsFromEachPoint; ++seed) {
    Trial trial = directed_trial(failure, directives_of(failure.trace, steps));
    trial.plan = {.method = seed % 2 == 0 ? Method::pos : Method::sticky, .seed = seed, .parameter = 4};
    trial.detailed = true;
    trial.settings.max_steps = std::min(trial.settings.max_steps, 5 * kMostStepsWithJobs);
    recorder::Run run = session.run(trial);
    session.diagnose(run);
    const std::optional<Overtaking> found =
        first_overtaking(failing, steps_of_jobs(report::Names(run.trace)));
    if (!found) continue;
    auto same = std::ranges::find_if(seen, [&found](const Overtaking& earlier) {
      return earlier.late == found->late && earlier.early.place.where == found->early.place.where;
    });
    if (same == seen.end()) same = seen.insert(same, *found);
    ++(run.outcome.ending == Ending::completed ? same->passes : same->failures);
  }
  return seen;
}

DecidingOrder order_of(const report::Names& names, const JobStep& early, const JobStep& late) {
  const std::string second = early.job == late.job ? "another " + late.job : late.job;
  const recorder::Message acts =
      message(Topic::task_acts, early.job, raw(early.moment.op), names.brief_name(late.moment.object));
  const recorder::Message follows = early.moment.op == late.moment.op
                                        ? message(Topic::task_does, second)
                                        : message(Topic::task_acts_on_it, second, raw(late.moment.op));
  return {.advice = message(Topic::passes_if_before, message(Topic::place, acts, early.place.where),
                            message(Topic::place, follows, late.place.where)),
          .places = {early.place, late.place},
          .object = late.moment.object,
          .step = late.moment.step};
}

}  // namespace

std::optional<DecidingOrder> deciding_order_of_jobs(Session& session, const recorder::Run& failure) {
  const Verdict verdict = failure.outcome.verdict();
  if (failure.outcome.steps > kMostStepsWithJobs || verdict == Verdict::inconclusive ||
      verdict == Verdict::hang)
    return std::nullopt;
  const report::Names names(failure.trace);
  const std::vector<JobStep> failing = steps_of_jobs(names);
  const auto deadline = std::chrono::steady_clock::now() + kTimeForJobs;
  // Each point lies twice as far from the end as the one before, and the last is the start of the run.
  for (std::size_t back = 2; back < 2 * failing.size() + 2 && back < (1U << kMostStartingPoints); back *= 2) {
    if (std::chrono::steady_clock::now() > deadline) break;
    const std::uint64_t steps =
        back < failing.size() ? raw(failing[failing.size() - back - 1].moment.step) : 0;
    std::vector<Overtaking> seen = try_from(session, failure, failing, steps);
    std::erase_if(seen, [](const Overtaking& order) { return order.failures != 0; });
    if (seen.empty()) continue;
    const Overtaking& latest = *std::ranges::max_element(seen, {}, &Overtaking::late);
    return order_of(names, latest.early, failing[latest.late]);
  }
  return std::nullopt;
}

}  // namespace reweave::replay
