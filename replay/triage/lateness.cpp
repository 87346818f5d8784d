#include "replay/triage/lateness.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "replay/triage/late_tasks.h"
#include "report/analysis/names.h"
#include "report/analysis/phrases.h"
#include "report/wording/sentences.h"
#include "report/wording/words.h"

namespace reweave::replay {
namespace {

using recorder::Message;
using report::Moment;

/// A move is shrunk until it is known to one part in this many, and shown with three digits.
constexpr std::uint64_t kMovePrecision = 4096;
/// Of a long series of moves, from timer to timer, only the last ones have anything to spare.
constexpr std::size_t kMostMovesToShrink = 4;
/// For programs whose runs are slow.
constexpr std::chrono::seconds kMoveShrinkTime{3};

bool is_late_move(const Directive& directive) { return directive.kind == Directive::Kind::late; }

Nanoseconds with_three_digits(Nanoseconds time) {
  Nanoseconds unit{1};
  while (time >= 1000 * unit) unit *= 10;
  return (time + unit / 2) / unit * unit;
}

/// The last time that the clock ran late.
struct LastMove {
  StepNumber step{};
  /// The waits that it ended, by task. `failed` says whether the task went on to see a timeout.
  std::map<TaskId, Moment> ended_waits;
  /// What each task did first afterwards.
  std::map<TaskId, Moment> next;
  /// The first call after it that a signal made fail.
  Moment broken_call;
};

LastMove last_move_of(const recorder::Trace& trace) {
  LastMove move;
  std::map<TaskId, Moment> waits;
  bool is_moving = false;
  Moment moment;
  for (report::MomentReader reader(trace); reader.next(moment);) {
    const TaskId task = moment.event.task;
    if (moment.is(EventKind::clock)) {
      is_moving = moment.event.flags == raw(ClockMove::late);
      if (is_moving) move = {.step = moment.step};
    } else if (moment.is(EventKind::wake)) {
      if (is_moving) move.ended_waits[task] = waits[task];
    } else if (moment.is(HandlerStage::break_call)) {
      if (!move.broken_call) move.broken_call = moment;
    } else if (moment.has_operation()) {
      is_moving = false;
      if (moment.is(EventKind::block)) waits[task] = moment;
      if (move.next.try_emplace(task, moment).second && move.ended_waits.contains(task))
        move.ended_waits[task].failed = moment.failed;
    }
  }
  return move;
}

class LatenessWording {
 public:
  explicit LatenessWording(Retrials& retrials)
      : failure_(&retrials.failure()), names_(failure_->trace), move_(last_move_of(failure_->trace)) {
    Variant shorter = retrials.original();
    const auto last = std::find_if(shorter.schedule.rbegin(), shorter.schedule.rend(), is_late_move);
    last->count -= std::min(last->count - 1, 2 * last->count / kMovePrecision + 1000);
    const recorder::Run run = retrials.run(shorter);
    is_least_ = !retrials.is_alike(run);
    // A timer that fires in the shorter move as well is not what the failure needs.
    if (is_least_ && run.outcome.late_timers == failure_->outcome.late_timers) {
      const LastMove other = last_move_of(run.trace);
      for (const auto& [task, wait] : other.ended_waits) move_.ended_waits.erase(task);
      if (other.broken_call && other.broken_call.step == move_.broken_call.step) move_.broken_call = {};
    }
  }

  [[nodiscard]] Message sentence(const LateCulprits& culprits) const {
    const Message late = who(culprits);
    if (const Moment& call = move_.broken_call) {
      const std::string& function = names_.backtrace(call).call;
      const Message what = message(Topic::signal_interrupts, report::signal_name(call.event.value),
                                   function.empty() ? std::string(reweave::name_of(call.op)) : function);
      return message(Topic::fails_if_late_then, late, at(call, what));
    }
    for (const auto& [task, wait] : move_.ended_waits) {
      if (wait.op == Op::sleep)
        return message(Topic::sleep_as_synchronisation, late, at(wait, {Topic::the_sleep}));
      if (wait.failed) return message(Topic::timeout_first, late, at(wait, {Topic::the_timeout}));
    }
    return message(Topic::fails_if_late, late);
  }

 private:
  [[nodiscard]] TaskId id_of(TaskName task) const {
    const auto known = std::ranges::find(names_.tasks(), task, &report::Names::Task::stable_name);
    return known != names_.tasks().end() ? static_cast<TaskId>(known - names_.tasks().begin()) : TaskId::none;
  }

  [[nodiscard]] Message name_of(TaskName task) const {
    return names_.has(id_of(task)) ? Message{Topic::none, names_.name(id_of(task))}
                                   : Message{Topic::another_task};
  }

  [[nodiscard]] Message at(const Moment& moment, const Message& what) const {
    const std::string& where = names_.backtrace(moment).place().where;
    return where.empty() ? what : message(Topic::at_place, what, where);
  }

  /// Where a task stood while it was late. Null for one that is on time in this schedule.
  [[nodiscard]] const Moment* stop_of(TaskName task) const {
    const auto next = move_.next.find(id_of(task));
    return late_.contains(task) && next != move_.next.end() ? &next->second : nullptr;
  }

  /// Says that any one of `tasks` is late.
  [[nodiscard]] Message is_late(const Message& subject, std::span<const TaskName> tasks,
                                Nanoseconds time) const {
    const auto is_unstarted = [this](TaskName task) {
      return stop_of(task) != nullptr && stop_of(task)->op == Op::start;
    };
    const bool starts =
        std::ranges::any_of(tasks, is_unstarted) && std::ranges::all_of(tasks, [&](TaskName task) {
          return is_unstarted(task) || (task != TaskName::root && stop_of(task) == nullptr);
        });
    const Topic topic = is_least_ ? (starts ? Topic::starts_at_least_late : Topic::runs_at_least_late)
                                  : (starts ? Topic::starts_late : Topic::held_up);
    const Message late = message(topic, subject, with_three_digits(time));
    const Moment* stop = tasks.size() == 1 && !starts ? stop_of(tasks.front()) : nullptr;
    return stop != nullptr ? at(*stop, late) : late;
  }

  [[nodiscard]] Message who(const LateCulprits& culprits) const {
    const Nanoseconds total = failure_->outcome.lateness;
    if (culprits.tasks.empty()) return is_late({Topic::a_task}, {}, total);
    std::vector<Message> parts;
    if (culprits.are_all_needed) {
      for (const TaskName task : culprits.tasks)
        parts.push_back(is_late(name_of(task), {&task, 1}, late_.contains(task) ? late_.at(task) : total));
      return report::joined(Topic::and_also, parts);
    }
    std::vector<TaskName> tasks = culprits.tasks;
    std::ranges::sort(tasks, {}, [this](TaskName task) { return id_of(task); });
    for (const TaskName task : tasks) parts.push_back(name_of(task));
    if (culprits.has_others) parts.push_back({Topic::another_task});
    return is_late(report::joined(Topic::either, parts), tasks, total);
  }

  const recorder::Run* failure_;
  report::Names names_;
  LastMove move_;
  std::map<TaskName, Nanoseconds> late_ = late_tasks_of(failure_->trace);
  bool is_least_ = false;  ///< It does not fail if the last move is a little shorter.
};

}  // namespace

bool shrink_lateness(Retrials& retrials, Variant& variant) {
  const auto deadline = std::chrono::steady_clock::now() + kMoveShrinkTime;
  bool has_gained = false;
  std::size_t moves_left = kMostMovesToShrink;
  for (Directive& move : variant.schedule | std::views::reverse) {
    if (!is_late_move(move)) continue;
    if (moves_left-- == 0) break;
    std::uint64_t fails = move.count;
    std::uint64_t passes = 0;
    // Most moves end at the timer that matters, so the first try is only just shorter.
    for (bool is_first = true;
         fails - passes > fails / kMovePrecision + 1 && std::chrono::steady_clock::now() < deadline;
         is_first = false) {
      move.count = is_first ? fails - fails / kMovePrecision - 1 : std::midpoint(passes, fails);
      const bool still_fails = retrials.fails(variant);
      (still_fails ? fails : passes) = move.count;
      has_gained = has_gained || still_fails;
    }
    move.count = fails;
  }
  return has_gained;
}

std::optional<Message> explain_lateness(Retrials& retrials) {
  Variant punctual = retrials.original();
  if (std::erase_if(punctual.schedule, is_late_move) == 0 || !retrials.passes(punctual)) return std::nullopt;
  return LatenessWording(retrials).sentence(find_late_culprits(retrials));
}

}  // namespace reweave::replay
