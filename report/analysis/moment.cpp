#include "report/analysis/moment.h"

#include <fmt/format.h>

#include <utility>

#include "recorder/model/error.h"

namespace reweave::report {

bool MomentReader::next(Moment& moment) {
  for (Event event; events_.next(event);) {
    if (event.kind == EventKind::step) ++steps_;
    if (event.kind == EventKind::clock) time_ = event.time();
    moment = {.event = event, .step = StepNumber{steps_}, .time = time_};
    if (!moment.has_task()) return true;

    const std::size_t task = raw(event.task);
    if (event.kind == EventKind::spawn && task == announced_.size()) announced_.emplace_back();
    if (task >= announced_.size()) {
      throw recorder::Error(
          fmt::format("the trace is damaged: step {} names a task that never started", steps_));
    }
    if (event.kind == EventKind::stack) announced_[task] = static_cast<StackId>(event.value);
    if (event.kind == EventKind::stack || event.kind == EventKind::fail || event.kind == EventKind::result)
      continue;

    if (moment.has_operation()) {
      moment.op = trace_->site(event.site()).op;
      moment.stack = announced_[task];
      moment.site = event.site();
      moment.object = event.object();
    } else if ((event.kind == EventKind::choice || event.kind == EventKind::handler) &&
               event.task == last_step_.event.task) {
      moment.op = last_step_.op;
      moment.stack = last_step_.stack;
      moment.site = last_step_.site;
      moment.object = last_step_.object;
    }
    if (event.kind == EventKind::handler) describe_handler(moment);
    if (event.kind == EventKind::step) {
      announced_[task] = StackId::none;
      add_outcome(moment);
      last_step_ = moment;
    }
    return true;
  }
  return false;
}

const Moment* MomentReader::handler_of(TaskId task) const {
  const auto found = handlers_.find(task);
  return found != handlers_.end() && !found->second.empty() ? &found->second.back() : nullptr;
}

void MomentReader::describe_handler(Moment& moment) {
  const TaskId task = moment.event.task;
  std::vector<Moment>& open = handlers_[task];
  if (moment.is(HandlerStage::enter)) {
    moment.stack = std::exchange(announced_[raw(task)], StackId::none);
    open.push_back(moment);
    return;
  }
  if (moment.is(HandlerStage::leave) && !open.empty()) {
    last_handlers_[task] = open.back();
    open.pop_back();
  }
  const Moment& start = last_handlers_[task];
  moment.event.value = start.event.value;
  moment.op = start.op;
  moment.stack = start.stack;
  moment.site = start.site;
  moment.object = start.object;
}

void MomentReader::add_outcome(Moment& step) const {
  EventReader ahead = events_;
  for (Event event; ahead.next(event) && event.kind != EventKind::step;) {
    if (event.task != step.event.task) continue;
    if (event.kind == EventKind::fail) step.failed = true;
    if (event.kind == EventKind::result && !step.result)
      step.result = {static_cast<ResultKind>(event.flags), event.value};
  }
}

}  // namespace reweave::report
