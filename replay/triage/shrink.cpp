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
#include <unordered_set>

#include "replay/triage/edits.h"
#include "replay/triage/judge.h"
#include "replay/triage/lateness.h"
#include "replay/triage/locked_steps.h"
#include "replay/triage/regroup.h"
#include "replay/triage/retrials.h"
#include "replay/triage/setup.h"

namespace reweave::replay {
namespace {

using recorder::Run;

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
      : retrials_(session, failure.run, failure.cause),
        failure_(&failure),
        budget_(&budget),
        settings_(failure.run.settings) {}

  std::optional<Run> run() && {
    Variant variant = retrials_.original();
    best_ = shrink_setup(retrials_, variant);
    if (best_) variant.schedule = anchored_directives_of(best_->trace, kMostDirectedSteps);
    settings_ = variant.settings;
    const Outcome outcome = best_ ? best_->outcome : failure_->run.outcome;
    if (departures(outcome) != 0) {
      size_ = size_of(outcome, variant.schedule);
      single_preemptions_ = with_one_preemption(variant.schedule);
      variant.schedule = smallest_schedule(std::move(variant.schedule));
      // The schedule may have needed a set-up for a part that has gone.
      if (std::optional<Run> plainer = shrink_setup(retrials_, variant)) best_ = std::move(plainer);
    }
    const bool is_less_late = shrink_lateness(retrials_, variant);
    return best_ || is_less_late ? confirm(variant) : std::nullopt;
  }

 private:
  Schedule smallest_schedule(Schedule schedule) {
    const auto tree = rc::shrinkable::shrinkRecur(Candidate{std::make_shared<Schedule>(std::move(schedule))},
                                                  [this](const Candidate& node) { return edits_of(node); });
    const auto accepts = [this](const Candidate& node) { return accept(*node.schedule); };
    return *rc::shrinkable::findLocalMin(tree, accepts).first.schedule;
  }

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
      // Regrouping comes first, and again whenever no edit is left. Single preemptions take turns with the
      // edits.
      const bool is_singles_turn = !single_preemptions_.empty() && tried_.size() % 2 != 0;
      std::optional<Schedule> edit =
          tried_.empty() || is_singles_turn ? std::nullopt : node.cursor.next(*node.schedule);
      if (!edit && !tried_.empty() && !single_preemptions_.empty()) {
        auto single = std::make_shared<Schedule>(std::move(single_preemptions_.front()));
        single_preemptions_.erase(single_preemptions_.begin());
        if (tried_.insert(hash_of(*single)).second) return Candidate{single};
        continue;
      }
      if (!edit && std::exchange(is_regrouped_, true)) break;
      if (!edit) edit = regrouped(best_ ? best_->trace : failure_->run.trace);
      if (!tried_.insert(hash_of(*edit)).second) continue;
      return Candidate{std::make_shared<Schedule>(std::move(*edit)), node.cursor.after_success()};
    }
    return rc::Nothing;
  }

  bool accept(Schedule& schedule) {
    Run run = retrials_.run({schedule, settings_});
    if (run.outcome.verdict() != failure_->run.outcome.verdict() ||
        departures(run.outcome) > std::get<0>(size_) ||
        run.outcome.lateness > failure_->run.outcome.lateness) {
      return false;
    }
    Schedule done = anchored_directives_of(run.trace, kMostDirectedSteps);
    const Size size = size_of(run.outcome, done);
    if (size >= size_ || !retrials_.is_alike(run)) return false;
    if (run.outcome.preemptions < 2) {
      single_preemptions_.clear();
    } else if (single_preemptions_.empty()) {
      single_preemptions_ = with_one_preemption(done);
    }
    size_ = size;
    schedule = std::move(done);
    best_ = std::move(run);
    is_regrouped_ = false;
    return true;
  }

  /// Runs it under the real settings, and replays that.
  std::optional<Run> confirm(const Variant& variant) {
    Session& session = retrials_.session();
    Trial trial = directed_trial(failure_->run, variant.schedule);
    trial.settings = variant.settings;
    trial.settings.sleep_limit = 0;  // Under another schedule the sleep may yet end.
    Run run = session.run(trial);
    if (run.outcome.ending == Ending::sleeping) run = second_opinion(session, std::move(run));
    const Outcome& original = failure_->run.outcome;
    if (run.outcome.verdict() != original.verdict() || departures(run.outcome) > departures(original))
      return {};
    return repeat_with_cause(session, run, failure_->cause);
  }

  Retrials retrials_;
  const recorder::Recording* failure_;
  ShrinkBudget* budget_;
  Settings settings_;
  std::optional<Run> best_;
  Size size_;
  bool is_regrouped_ = false;
  std::vector<Schedule> single_preemptions_;  ///< Still to be tried.
  std::unordered_set<std::uint64_t> tried_;
};

}  // namespace

std::optional<Run> shrink_failure(Session& session, const recorder::Recording& failure,
                                  ShrinkBudget& budget) {
  if (failure.run.outcome.verdict() == Verdict::inconclusive) return std::nullopt;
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
