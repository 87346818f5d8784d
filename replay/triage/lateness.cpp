#include "replay/triage/lateness.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>

#include "replay/triage/late_tasks.h"
#include "report/analysis/names.h"
#include "report/wording/sentences.h"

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
      for (const auto& [task, wait] : last_move_of(run.trace).ended_waits) move_.ended_waits.erase(task);
    }
  }

  [[nodiscard]] Message sentence(const LateCulprits& culprits) const {
    const Message late = who(culprits);
    if (const std::optional<Message> interrupted = interruption())
      return message(Topic::fails_if_late_then, late, *interrupted);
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

  /// `example` is one of `tasks` that is late in the failure itself.
  [[nodiscard]] Message is_late(const Message& tasks, TaskId example, Nanoseconds time,
                                bool with_place) const {
    const auto next = move_.next.find(example);
    const bool starts = next != move_.next.end() && next->second.op == Op::start;
    const Topic topic = is_least_ ? (starts ? Topic::starts_at_least_late : Topic::runs_at_least_late)
                                  : (starts ? Topic::starts_late : Topic::held_up);
    const Message late = message(topic, tasks, with_three_digits(time));
    return with_place && !starts && next != move_.next.end() ? at(next->second, late) : late;
  }

  [[nodiscard]] Message who(const LateCulprits& culprits) const {
    const Nanoseconds total = failure_->outcome.lateness;
    if (culprits.tasks.empty()) return is_late({Topic::a_task}, TaskId::none, total, false);
    std::vector<Message> parts;
    if (culprits.are_all_needed) {
      std::map<TaskName, Nanoseconds> late = late_tasks_of(failure_->trace);
      for (const TaskName task : culprits.tasks)
        parts.push_back(is_late(name_of(task), id_of(task), std::min(late[task], total), true));
      return report::joined(Topic::and_also, parts);
    }
    std::vector<TaskName> tasks = culprits.tasks;
    std::ranges::sort(tasks, {}, [this](TaskName task) { return id_of(task); });
    for (const TaskName task : tasks) parts.push_back(name_of(task));
    if (culprits.has_others) parts.push_back({Topic::another_task});
    return is_late(report::joined(Topic::either, parts), id_of(culprits.tasks.front()), total,
                   parts.size() == 1);
  }

  /// A call that failed because the move sent a signal.
  [[nodiscard]] std::optional<Message> interruption() const {
    for (const recorder::Note& note : failure_->trace.notes) {
      if (note.kind != NoteKind::interruption || note.address <= raw(move_.step)) continue;
      const auto next = move_.next.find(note.task);
      if (next == move_.next.end() || raw(next->second.step) > note.address) continue;
      const report::Backtrace& backtrace = names_.backtraces().of(note.stack);
      const std::string call =
          backtrace.call.empty() ? std::string(reweave::name_of(next->second.op)) : backtrace.call;
      const Message what = message(Topic::signal_interrupts, note.text, call);
      return backtrace.place().where.empty() ? what : message(Topic::at_place, what, backtrace.place().where);
    }
    return std::nullopt;
  }

  const recorder::Run* failure_;
  report::Names names_;
  LastMove move_;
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
