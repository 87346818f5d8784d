#include "replay/triage/deciding_order.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <ranges>

#include "replay/schedule/directives.h"
#include "replay/triage/operations.h"
#include "report/analysis/names.h"

namespace reweave::replay {
namespace {

using recorder::Run;
using report::Moment;

/// A longer experiment has no stacks at its end, so an order there could not be put in the user's terms.
constexpr std::uint64_t kMostSteps = 100'000;
constexpr std::uint64_t kStepBudget = 500'000;
constexpr std::size_t kMostChangesOfAKind = 10;
/// For programs whose runs are slow. Others are bounded by the counts above, so a seed decides the result.
constexpr std::chrono::seconds kTimeBudget{5};

/// Follow the failure for `steps` steps, and then go another way.
struct Change {
  std::uint64_t steps = 0;
  std::vector<TaskName> tasks;  ///< To run before the default policy takes over.
  Moment omitted;               ///< The departure that it leaves out, if any.
};

template <class T>
std::vector<T> latest(std::vector<T> items) {
  std::ranges::reverse(items);
  items.resize(std::min(items.size(), kMostChangesOfAKind));
  return items;
}

std::vector<Change> omissions(const recorder::Trace& trace) {
  std::vector<Change> changes;
  report::MomentReader reader(trace);
  for (Moment moment; reader.next(moment);) {
    const bool is_step = moment.is(EventKind::step);
    if (moment.event.departure() || (is_step && moment.event.has(step_flag::kPreemption)))
      changes.push_back({.steps = raw(moment.step) - (is_step ? 1 : 0), .omitted = moment});
  }
  return latest(std::move(changes));
}

/// Runs the operation `to` before `from`. It may need what third tasks did in between, so they run too.
Change overtaking(const std::vector<TracedOperation>& operations, std::size_t from, std::size_t to) {
  Change change{.steps = from, .tasks = {operations[to].task()}};
  for (std::size_t index = from; index <= to; ++index) {
    const TaskName task = operations[index].task();
    const bool matters = index == to || (operations[index].happened() && task != operations[from].task());
    if (matters && task != change.tasks.back()) change.tasks.push_back(task);
  }
  return change;
}

std::vector<Change> overtakings(const std::vector<TracedOperation>& operations) {
  constexpr std::size_t kLookBack = 8;
  std::map<ObjectId, std::vector<std::size_t>> users;
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t index = 0; index < operations.size(); ++index) {
    std::vector<std::size_t>& earlier = users[operations[index].moment.event.object()];
    for (const std::size_t other : earlier | std::views::reverse | std::views::take(kLookBack)) {
      if (!compete(operations[other], operations[index])) continue;
      pairs.emplace_back(other, index);
      break;
    }
    if (operations[index].happened()) earlier.push_back(index);
  }
  std::ranges::sort(pairs);
  std::vector<Change> changes;
  for (const auto& [from, to] : latest(std::move(pairs))) changes.push_back(overtaking(operations, from, to));
  return changes;
}

/// For what two tasks share without a visible operation: one that was left behind runs before the last step.
std::vector<Change> catch_up_changes(const std::vector<TracedOperation>& operations, std::uint64_t steps) {
  std::vector<Change> changes;
  for (const TracedOperation& operation : operations) {
    if (!operation.happened() && operation.moment.event.flags == raw(Blocking::runnable)) {
      changes.push_back({.steps = steps - 1, .tasks = {operation.task()}});
    }
  }
  return latest(std::move(changes));
}

/// The failing schedule, less the turns that ended within its first `steps` steps.
Schedule rest_of(const recorder::Trace& trace, std::uint64_t steps) {
  Schedule rest = directives_of(trace);
  const std::size_t done = std::min(directives_of(trace, steps).size(), rest.size());
  rest.erase(rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(done));
  return rest;
}

/// How many steps the passing run has made when the early task of `reversal` stops, or reaches `next`.
std::uint64_t end_of_turn(const TracedOperations& passing, const Reversal& reversal, const Reversal& next) {
  std::uint64_t steps = raw(reversal.early->moment.step);
  while (&passing.all()[steps] != next.early && passing.all()[steps].task() == reversal.early->task())
    ++steps;
  return steps;
}

class Experiments {
 public:
  Experiments(Session& session, const Run& failure)
      : session_(&session), failure_(&failure), operations_(failure.trace), names_(failure.trace) {}

  std::optional<recorder::Message> run() {
    std::vector<Change> changes = omissions(failure_->trace);
    // Each hang takes real time, and one that needs no departure seldom has a passing neighbour.
    if (failure_->outcome.verdict() != Verdict::hang) {
      std::ranges::move(overtakings(operations_.all()), std::back_inserter(changes));
      std::ranges::move(catch_up_changes(operations_.all(), failure_->outcome.steps),
                        std::back_inserter(changes));
    }
    for (const Change& change : changes) {
      if (is_spent()) break;
      if (std::optional<Run> passing = pass_under(schedule_for(change))) return explain(change, *passing);
    }
    return std::nullopt;
  }

  /// What the sentence speaks of.
  [[nodiscard]] const DecidingOrder& subject() const { return subject_; }

 private:
  [[nodiscard]] bool is_spent() const {
    return steps_ > kStepBudget || std::chrono::steady_clock::now() - start_ > kTimeBudget;
  }

  [[nodiscard]] Schedule schedule_for(const Change& change) const {
    Schedule schedule = directives_of(failure_->trace, change.steps);
    // A departure that is no step itself follows the last `run`.
    if (const auto kind = change.omitted.event.departure(); kind && !change.omitted.is(EventKind::step)) {
      const auto last_run =
          std::ranges::find(schedule.rbegin(), schedule.rend(), Directive::Kind::run, &Directive::kind);
      const auto omitted = std::ranges::remove(last_run.base(), schedule.end(), kind, &Directive::departure);
      schedule.erase(omitted.begin(), omitted.end());
    }
    for (const TaskName task : change.tasks) schedule.push_back({.task = task});
    return schedule;
  }

  std::optional<Run> pass_under(Schedule schedule) {
    Trial trial = directed_trial(*failure_, std::move(schedule));
    trial.detailed = trial.may_restore = true;
    trial.settings.max_steps = std::min(trial.settings.max_steps, kStepBudget);
    Run run = session_->run(trial);
    steps_ += run.outcome.steps;
    return run.outcome.ending == Ending::completed ? std::optional(std::move(run)) : std::nullopt;
  }

  std::optional<recorder::Message> explain(const Change& change, Run& passing) {
    const Moment& omitted = change.omitted;
    if (const auto kind = omitted.event.departure(); kind && omitted.has_task()) {
      return message(Topic::passes_without_departure, std::string(traits_of(*kind).noun),
                     at(names_, omitted, {Topic::none, names_.name(omitted.event.task)}));
    }
    session_->diagnose(passing);
    const TracedOperations operations(passing.trace);
    const report::Names names(passing.trace);
    std::vector<Reversal> found = reversals(operations_, operations, change.steps);
    // A punctual clock lets every late task catch up, so a pass says nothing about any one of several.
    const auto by_others = [](const Reversal& one, const Reversal& next) {
      return one.early->task() != next.early->task();
    };
    if (omitted.is(EventKind::clock) && std::ranges::adjacent_find(found, by_others) != found.end())
      found.clear();
    for (std::size_t index = 0; index < found.size(); ++index) {
      const bool is_last = index + 1 == found.size();
      if (is_last ||
          is_enough(change, passing, found[index], end_of_turn(operations, found[index], found[index + 1]))) {
        subject_.object = found[index].late->moment.event.object();
        subject_.step = found[index].late->moment.step;
        subject_.overtaker = task_in_failure(*found[index].early);
        return order_text(found[index], names);
      }
    }
    if (omitted.is(EventKind::clock)) {
      return message(Topic::passes_if_punctual, omitted.event.time().time_since_epoch());
    }
    if (change.steps >= std::min(passing.outcome.steps, failure_->outcome.steps)) return std::nullopt;
    const TracedOperation& early = operations.all()[change.steps];
    const TracedOperation& late = operations_.all()[change.steps];
    if (early.task() == late.task()) return std::nullopt;
    const recorder::Message first = turn_text(early, names);
    return message(Topic::passes_if_before, first, turn_text(late, names_));
  }

  /// Whether the run still passes if it goes back to the failing schedule after `steps` steps.
  bool is_enough(const Change& change, const Run& passing, const Reversal& reversal, std::uint64_t steps) {
    if (is_spent()) return false;
    Schedule schedule = directives_of(passing.trace, steps);
    schedule.push_back({.op = reversal.late->moment.op,
                        .task = reversal.late->task(),
                        .count = std::get<std::uint32_t>(reversal.late->key) + 1U});
    std::ranges::copy(rest_of(failure_->trace, change.steps), std::back_inserter(schedule));
    return pass_under(std::move(schedule)).has_value();
  }

  /// Tasks are numbered as they start, so the failing run may know one by another name.
  [[nodiscard]] TaskId task_in_failure(const TracedOperation& operation) const {
    const auto known = std::ranges::find(names_.tasks(), operation.task(), &report::Names::Task::stable_name);
    return known != names_.tasks().end() ? static_cast<TaskId>(known - names_.tasks().begin()) : TaskId::none;
  }

  [[nodiscard]] std::string name_of(const TracedOperation& operation, const report::Names& names) const {
    const TaskId known = task_in_failure(operation);
    return known != TaskId::none ? names_.name(known) : names.path(operation.moment.event.task);
  }

  recorder::Message at(const report::Names& names, const Moment& moment, const recorder::Message& what) {
    const report::Frame& place = names.backtrace(moment).place();
    if (moment.op != Op::start) subject_.places.push_back(place);
    return place.where.empty() ? what : message(Topic::place, what, place.where);
  }

  recorder::Message order_text(const Reversal& reversal, const report::Names& names) {
    const Moment& early = reversal.early->moment;
    const Moment& late = reversal.late->moment;
    const recorder::Message first = at(names, early,
                                       message(Topic::task_acts, name_of(*reversal.early, names),
                                               raw(early.op), names_.brief_name(late.event.object())));
    const std::string second = names_.name(late.event.task);
    return message(Topic::passes_if_before, first,
                   at(names_, late,
                      early.op == late.op ? message(Topic::task_does, second)
                                          : message(Topic::task_acts_on_it, second, raw(late.op))));
  }

  recorder::Message turn_text(const TracedOperation& operation, const report::Names& names) {
    return at(names, operation.moment,
              message(operation.moment.op == Op::start ? Topic::task_starts : Topic::task_goes_on,
                      name_of(operation, names)));
  }

  Session* session_;
  const Run* failure_;
  TracedOperations operations_;
  report::Names names_;
  DecidingOrder subject_;
  std::uint64_t steps_ = 0;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

std::optional<DecidingOrder> deciding_order(Session& session, const Run& failure) {
  const Outcome& outcome = failure.outcome;
  if (outcome.tasks < 2 || outcome.steps > kMostSteps || outcome.verdict() == Verdict::inconclusive) {
    return std::nullopt;
  }
  Experiments experiments(session, failure);
  std::optional<recorder::Message> text = experiments.run();
  if (!text) return std::nullopt;
  DecidingOrder order = experiments.subject();
  order.advice = std::move(*text);
  return order;
}

}  // namespace reweave::replay
