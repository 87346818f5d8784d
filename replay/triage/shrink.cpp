// The edits of a failing schedule form a RapidCheck shrink tree. A node's children are edits not of its own
// directives but of what its run really did, so whatever the default policy filled in can be edited in
// directive.
#include "replay/triage/shrink.h"

#include <rapidcheck/Seq.h>
#include <rapidcheck/Shrinkable.h>
#include <rapidcheck/shrinkable/Create.h>
#include <rapidcheck/shrinkable/Operations.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "replay/run/fingerprint.h"
#include "replay/triage/edits.h"
#include "replay/triage/judge.h"
#include "replay/triage/locked_steps.h"
#include "replay/triage/regroup.h"

namespace reweave::replay {
namespace {

using recorder::Run;

/// Only this much of a run is directed. The default policy does the rest.
constexpr std::uint64_t kMostDirectedSteps = 1 << 20;
/// An edit may make a task poll for ever, so a candidate gets only a few times the steps of the failure.
constexpr std::uint64_t kStepsFactor = 4;
constexpr std::uint64_t kSpareSteps = 100'000;
/// A candidate is taken to hang after this long. The result is checked with the real timeout.
constexpr Nanoseconds kQuickHangTimeout = std::chrono::milliseconds(40);

/// Smaller is better, by the first member that differs.
using Size = std::tuple<std::uint64_t, std::size_t, std::uint64_t, std::uint64_t>;

Size size_of(const Outcome& outcome, const Schedule& schedule) {
  std::uint64_t extent = 0;  // How far the departures go from their ordinary outcomes.
  for (const Directive& directive : schedule) {
    if (directive.departure())
      extent += directive.kind == Directive::Kind::late ? directive.count : directive.value;
  }
  return {departures(outcome), schedule.size(), outcome.steps, extent};
}

std::uint64_t hash_of(const Schedule& schedule) {
  std::uint64_t hash = 0;
  for (const Directive& directive : schedule) {
    const std::uint64_t form = (raw(directive.choice) * 16U + raw(directive.kind)) * 4U +
                               (directive.overruns ? 2U : 0U) + (directive.insists ? 1U : 0U);
    hash = fold(fold(fold(fold(hash, form << 8 | raw(directive.op)), raw(directive.task)), directive.count),
                directive.value);
  }
  return hash;
}

struct Candidate {
  /// Once the candidate is accepted, this becomes the schedule of its run.
  std::shared_ptr<Schedule> schedule;
  EditCursor cursor;
};

class Shrinker {
 public:
  Shrinker(Session& session, const recorder::Recording& failure, ShrinkBudget& budget)
      : session_(&session), failure_(&failure), budget_(&budget), quick_(failure.run.settings) {
    const Outcome& outcome = failure.run.outcome;
    quick_.max_steps = std::min(quick_.max_steps, outcome.steps * kStepsFactor + kSpareSteps);
    if (outcome.verdict() == Verdict::hang || outcome.verdict() == Verdict::leak ||
        !outcome.has(trait::kWaitedOutside)) {
      quick_.hang_timeout = std::min(quick_.hang_timeout, kQuickHangTimeout);
    }
    if (outcome.ending == Ending::step_limit)
      quick_.max_steps = std::min(quick_.max_steps, kMostDirectedSteps);
    is_same_[fingerprint(failure.run)] = true;
  }

  std::optional<Run> run() && {
    const Run& original = failure_->run;
    const Candidate root{
        std::make_shared<Schedule>(anchored_directives_of(original.trace, kMostDirectedSteps))};
    size_ = size_of(original.outcome, *root.schedule);
    const auto tree =
        rc::shrinkable::shrinkRecur(root, [this](const Candidate& node) { return edits_of(node); });
    const auto [smallest, gains] =
        rc::shrinkable::findLocalMin(tree, [this](const Candidate& node) { return accept(*node.schedule); });
    return gains == 0 ? std::nullopt : confirm(*smallest.schedule);
  }

 private:
  rc::Seq<Candidate> edits_of(const Candidate& node) {
    struct Edits {
      Shrinker* shrinker;
      Candidate node;
      rc::Maybe<Candidate> operator()() { return shrinker->next_edit(node); }
    };
    return rc::makeSeq<Edits>(Edits{this, node});
  }

  rc::Maybe<Candidate> next_edit(Candidate& node) {
    while (budget_->allows(tried_.size())) {
      // Regrouping comes first, and again whenever no edit is left.
      std::optional<Schedule> edit = tried_.empty() ? std::nullopt : node.cursor.next(*node.schedule);
      if (!edit && std::exchange(is_regrouped_, true)) break;
      if (!edit) edit = regrouped(best_ ? best_->trace : failure_->run.trace);
      if (!tried_.insert(hash_of(*edit)).second) continue;
      return Candidate{std::make_shared<Schedule>(std::move(*edit)), node.cursor.after_success()};
    }
    return rc::Nothing;
  }

  bool accept(Schedule& schedule) {
    Trial trial = directed_trial(failure_->run, schedule);
    trial.settings = quick_;
    trial.may_restore = true;
    Run run = session_->run(trial);
    if (run.outcome.verdict() != failure_->run.outcome.verdict() ||
        departures(run.outcome) > std::get<0>(size_)) {
      return false;
    }
    Schedule done = anchored_directives_of(run.trace, kMostDirectedSteps);
    const Size size = size_of(run.outcome, done);
    if (size >= size_ || !has_same_cause(run)) return false;
    size_ = size;
    schedule = std::move(done);
    best_ = std::move(run);
    is_regrouped_ = false;
    return true;
  }

  bool has_same_cause(const Run& run) {
    const auto [known, is_new] = is_same_.try_emplace(fingerprint(run));
    if (is_new) {
      Run detailed = session_->run(exact_trial(run));
      known->second = session_->diagnose(detailed) == failure_->cause;
    }
    return known->second;
  }

  /// Runs it under the real settings, and replays that.
  std::optional<Run> confirm(const Schedule& schedule) {
    Trial trial = directed_trial(failure_->run, schedule);
    trial.settings.sleep_limit = 0;  // Under another schedule the sleep may yet end.
    Run run = session_->run(trial);
    if (run.outcome.ending == Ending::sleeping) run = second_opinion(*session_, std::move(run));
    const Outcome& original = failure_->run.outcome;
    if (run.outcome.verdict() != original.verdict() || departures(run.outcome) > departures(original))
      return {};
    return repeat_with_cause(*session_, run, failure_->cause);
  }

  Session* session_;
  const recorder::Recording* failure_;
  ShrinkBudget* budget_;
  Settings quick_;
  std::optional<Run> best_;
  Size size_;
  bool is_regrouped_ = false;
  std::unordered_set<std::uint64_t> tried_;
  std::unordered_map<std::uint64_t, bool> is_same_;  ///< By fingerprint.
};

}  // namespace

std::optional<Run> shrink_failure(Session& session, const recorder::Recording& failure,
                                  ShrinkBudget& budget) {
  const Outcome& outcome = failure.run.outcome;
  if (outcome.verdict() == Verdict::inconclusive || departures(outcome) == 0) return std::nullopt;
  // The search may have needed locked steps where the failure does not, which can show before or after.
  if (std::optional<Run> simpler = without_locked_steps(session, failure.run, failure.cause)) {
    recorder::Recording start = failure;
    start.run = *simpler;
    std::optional<Run> shrunk = Shrinker(session, start, budget).run();
    return shrunk ? shrunk : simpler;
  }
  std::optional<Run> shrunk = Shrinker(session, failure, budget).run();
  std::optional<Run> simpler = shrunk ? without_locked_steps(session, *shrunk, failure.cause) : std::nullopt;
  return simpler ? simpler : shrunk;
}

}  // namespace reweave::replay
