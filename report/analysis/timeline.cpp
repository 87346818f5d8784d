#include "report/analysis/timeline.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "report/analysis/phrases.h"
#include "report/analysis/wait_graph.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

using State = Timeline::State;

std::uint64_t count_steps(const recorder::Trace& trace) {
  std::uint64_t steps = 0;
  Event event;
  for (EventReader reader = trace.read(); reader.next(event);) steps += event.kind == EventKind::step ? 1 : 0;
  return steps;
}

class Builder {
 public:
  Builder(const Names& names, std::uint64_t max_steps) : names_(&names), tasks_(names.tasks().size()) {
    timeline_.end = count_steps(names.trace());
    timeline_.begin = timeline_.end - std::min(timeline_.end, max_steps);
    timeline_.lanes.resize(tasks_.size());
    timeline_.captions.push_back({"", &names.backtraces().of(StackId::none)});
  }

  void observe(const Moment& moment) {
    const Event& event = moment.event;
    const std::uint64_t position = raw(moment.step);
    switch (event.kind) {
      case EventKind::step:
        step(moment);
        break;
      case EventKind::block:
      case EventKind::pending:
        stop(moment);
        break;
      case EventKind::wake:
        if (event.flags == raw(Waker::task)) tasks_[raw(event.task)].arrow = {.from = moment.step};
        tasks_[raw(event.task)].woken_at = position;
        if (!tasks_[raw(event.task)].wants_hold) settle_wake(event.task);
        break;
      case EventKind::spawn:
        tasks_[raw(event.task)].arrow = {.from = moment.step, .is_spawn = true};
        enter(event.task, position, State::runnable);
        break;
      case EventKind::finish:
        leave(event.task, position);
        break;
      case EventKind::clock:
      case EventKind::settle:
        mark(moment);
        break;
      default:
        break;
    }
    if (moment.departure() && position >= timeline_.begin) depart(moment);
  }

  Timeline finish() && {
    for (std::uint32_t task = 0; task < tasks_.size(); ++task) {
      settle_wake(TaskId{task});
      leave(TaskId{task}, timeline_.end + 1);
    }
    return std::move(timeline_);
  }

 private:
  struct TaskState {
    std::optional<Timeline::Span> open;
    Timeline::Arrow arrow;
    bool wants_hold = false;
    std::optional<std::uint64_t> woken_at;
  };

  /// Another task may take a lock before its waiter does. Only the last wake shows, so that one wait is one
  /// span.
  void settle_wake(TaskId task) {
    if (const auto position = std::exchange(tasks_[raw(task)].woken_at, std::nullopt))
      enter(task, *position, State::runnable);
  }

  /// A late timer holds up every task that could have run.
  void depart(const Moment& moment) {
    const std::uint32_t caption = caption_of(moment);
    if (moment.has_task()) timeline_.departures.push_back({raw(moment.step), moment.event.task, caption});
    for (std::uint32_t task = 0; !moment.has_task() && task < tasks_.size(); ++task) {
      const bool is_ready = tasks_[task].woken_at || is_in(TaskId{task}, State::runnable) ||
                            is_in(TaskId{task}, State::running);
      if (is_ready) timeline_.departures.push_back({raw(moment.step), TaskId{task}, caption});
    }
  }

  void step(const Moment& moment) {
    const TaskId task = moment.event.task;
    const std::uint64_t position = raw(moment.step) - 1;
    if (task != running_ && is_in(running_, State::running)) enter(running_, position, State::runnable);
    running_ = task;
    settle_wake(task);
    enter(task, position, State::running);
    Timeline::Arrow arrow = std::exchange(tasks_[raw(task)].arrow, {});
    if (position < timeline_.begin) return;
    timeline_.steps.push_back({task, caption_of(moment), moment.event.has(step_flag::kPreemption)});
    arrow.to = moment.step;
    if (raw(arrow.from) > timeline_.begin) timeline_.arrows.push_back(arrow);
  }

  void stop(const Moment& moment) {
    const Event& event = moment.event;
    if (!is_blocked(moment)) return;
    const State state = event.flags == raw(Blocking::external) ? State::external : State::durable;
    tasks_[raw(event.task)].woken_at.reset();
    tasks_[raw(event.task)].wants_hold = takes_hold(moment.op);
    enter(event.task, raw(moment.step), state, caption_of(moment));
  }

  void mark(const Moment& moment) {
    if (raw(moment.step) < timeline_.begin) {
      timeline_.time_at_begin = moment.time;
    } else {
      timeline_.marks.push_back(
          {raw(moment.step), moment.is(EventKind::settle), moment.time, moment_text(*names_, moment)});
    }
  }

  [[nodiscard]] bool is_in(TaskId task, State state) const {
    const std::optional<Timeline::Span>& open = tasks_[raw(task)].open;
    return open && open->state == state;
  }

  void enter(TaskId task, std::uint64_t position, State state, std::uint32_t caption = 0) {
    if (is_in(task, state)) return;
    leave(task, position);
    tasks_[raw(task)].open = {std::max(position, timeline_.begin), 0, state, caption};
  }

  void leave(TaskId task, std::uint64_t position) {
    std::optional<Timeline::Span> span = std::exchange(tasks_[raw(task)].open, std::nullopt);
    if (!span || position <= span->begin) return;
    span->end = position;
    timeline_.lanes[raw(task)].push_back(*span);
  }

  std::uint32_t caption_of(const Moment& moment) {
    const Event& event = moment.event;
    const Backtrace* backtrace = &names_->backtrace(moment);
    const auto [entry, is_new] = captions_.try_emplace(
        {event.kind, event.flags, moment.op, event.value, moment.failed, moment.result, backtrace},
        static_cast<std::uint32_t>(timeline_.captions.size()));
    if (is_new) {
      const std::string job = backtrace->job ? ", in " + backtrace->job->name() : "";
      timeline_.captions.push_back({moment_text(*names_, moment) + job, backtrace});
    }
    return entry->second;
  }

  const Names* names_;
  std::vector<TaskState> tasks_;
  std::map<std::tuple<EventKind, std::uint8_t, Op, std::uint64_t, bool, std::optional<StepResult>,
                      const Backtrace*>,
           std::uint32_t>
      captions_;
  TaskId running_ = TaskId::root;
  Timeline timeline_;
};

}  // namespace

Timeline timeline_of(const Names& names, std::uint64_t max_steps) {
  Builder builder(names, max_steps);
  MomentReader reader(names.trace());
  for (Moment moment; reader.next(moment);) builder.observe(moment);
  return std::move(builder).finish();
}

}  // namespace reweave::report
