#include "replay/insight/lateness.h"

#include <fmt/format.h>

#include <map>

#include "report/analysis/cast.h"
#include "report/analysis/wording.h"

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

std::string sentence(const report::Cast& cast, const Lateness& lateness) {
  // The one that got going last is the one that was late.
  const auto& [task, next] = *std::ranges::max_element(lateness.tasks, {}, [](const auto& late) {
    return std::pair(!late.second.is(EventKind::step), late.second.step);
  });
  const std::string amount = report::duration_text(lateness.amount);
  const auto at = [&cast](const Moment& moment) {
    const std::string& where = cast.backtrace(moment).place().where;
    return where.empty() ? where : " at " + where;
  };
  std::string text =
      next.op == Op::start
          ? fmt::format("Fails only if {} starts {} late", cast.name(task), amount)
          : fmt::format("Fails only if {} is held up for {}{}", cast.name(task), amount, at(next));
  if (!lateness.timer) return text + ", as it may be on a loaded machine.";
  return lateness.timer.op == Op::sleep
             ? fmt::format("{}; the sleep{} is used as synchronisation.", text, at(lateness.timer))
             : fmt::format("{}; the timeout{} then runs out first.", text, at(lateness.timer));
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
  add_note(failure, NoteKind::insight, sentence(report::Cast(failure.trace), lateness));
  return true;
}

}  // namespace reweave::replay
