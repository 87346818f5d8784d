#include "report/analysis/moment.h"

#include <fmt/core.h>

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
    if (event.kind == EventKind::stack || event.kind == EventKind::fail) continue;

    if (moment.has_operation()) {
      moment.op = trace_->site(event.site()).op;
      moment.stack = announced_[task];
      moment.site = event.site();
      moment.object = event.object();
    } else if (event.kind == EventKind::choice && event.task == last_step_.event.task) {
      moment.op = last_step_.op;
      moment.stack = last_step_.stack;
      moment.site = last_step_.site;
      moment.object = last_step_.object;
    }
    if (event.kind == EventKind::step) {
      announced_[task] = StackId::none;
      moment.failed = step_fails(event.task);
      last_step_ = moment;
    }
    return true;
  }
  return false;
}

bool MomentReader::step_fails(TaskId task) const {
  EventReader ahead = events_;
  for (Event event; ahead.next(event) && event.kind != EventKind::step;) {
    if (event.kind == EventKind::fail && event.task == task) return true;
  }
  return false;
}

}  // namespace reweave::report
