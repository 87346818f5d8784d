#include "replay/triage/lateness.h"

#include <fmt/format.h>

#include <map>

#include "report/analysis/names.h"

namespace reweave::replay {
namespace {

using report::Moment;

/// The last time that the clock ran late.
struct Lateness {
  Nanoseconds amount{};
  /// The tasks that could have run, each with what it did next.
  std::map<TaskId, Moment> tasks;
  /// The first wait that the clock ended.
  Moment timer;
};

Lateness last_lateness(const recorder::Trace& trace) {
  Lateness lateness;
  std::map<TaskId, Moment> runnable{{TaskId::root, {}}};
  std::map<TaskId, Moment> blocked;
  VirtualTime before{};
  bool is_moving = false;
  Moment moment;
  for (report::MomentReader reader(trace); reader.next(moment); before = moment.time) {
    const TaskId task = moment.event.task;
    if (moment.is(EventKind::clock)) {
      is_moving = moment.event.flags == raw(ClockMove::late);
      if (is_moving) lateness = {moment.event.time() - before, runnable};
    } else if (moment.is(EventKind::block) || moment.is(EventKind::finish)) {
      runnable.erase(task);
      blocked[task] = moment;
    } else if (moment.is(EventKind::spawn) || moment.is(EventKind::wake)) {
      runnable.try_emplace(task);
      if (is_moving && !lateness.timer) lateness.timer = blocked[task];
    } else if (moment.has_operation()) {
      is_moving = false;
      if (moment.is(EventKind::step)) runnable.try_emplace(task);
      const auto late = lateness.tasks.find(task);
      if (late != lateness.tasks.end() && !late->second) late->second = moment;
    }
  }
  return lateness;
}

recorder::Message describe(const report::Names& names, const Lateness& lateness) {
  // The one that got going last is the one that was late.
  const auto& [task, next] = *std::ranges::max_element(lateness.tasks, {}, [](const auto& late) {
    return std::pair(!late.second.is(EventKind::step), late.second.step);
  });
  const auto at = [&names](const Moment& moment, const recorder::Message& what) {
    const std::string& where = names.backtrace(moment).place().where;
    return where.empty() ? what : message(Topic::at_place, what, where);
  };
  const recorder::Message late = next.op == Op::start
                                     ? message(Topic::starts_late, names.name(task), lateness.amount)
                                     : at(next, message(Topic::held_up, names.name(task), lateness.amount));
  if (!lateness.timer) return message(Topic::fails_if_late, late);
  return lateness.timer.op == Op::sleep
             ? message(Topic::sleep_as_synchronisation, late, at(lateness.timer, {Topic::the_sleep}))
             : message(Topic::timeout_first, late, at(lateness.timer, {Topic::the_timeout}));
}

}  // namespace

bool add_lateness(Session& session, recorder::Run& failure) {
  if (failure.outcome.late_timers == 0) return false;
  const Lateness lateness = last_lateness(failure.trace);
  Schedule punctual = directives_of(failure.trace);
  std::erase_if(punctual, [](const Directive& directive) { return directive.kind == Directive::Kind::late; });
  if (lateness.tasks.empty() ||
      session.run(directed_trial(failure, std::move(punctual))).outcome.verdict() != Verdict::pass) {
    return false;
  }
  add_note(failure, NoteKind::insight, describe(report::Names(failure.trace), lateness));
  return true;
}

}  // namespace reweave::replay
