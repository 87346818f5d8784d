#include "engine/strategy/exhaustive/history.h"

#include "engine/base/containers.h"

namespace reweave::engine::exhaustive {

VectorClock VectorClock::make(std::size_t tasks) {
  VectorClock past;
  past.last_ = {static_cast<StepIndex*>(allocate_for_run(tasks * sizeof(StepIndex))), tasks};
  std::ranges::fill(past.last_, 0);
  return past;
}

StepIndex VectorClock::latest_but(TaskId task) const {
  StepIndex latest = 0;
  for (std::size_t other = 0; other < last_.size(); ++other) {
    if (other != raw(task)) latest = std::max(latest, last_[other]);
  }
  return latest;
}

void VectorClock::add(const VectorClock& other) {
  for (std::size_t task = 0; task < other.last_.size(); ++task) {
    last_[task] = std::max(last_[task], other.last_[task]);
  }
}

void History::begin(const SearchedRun& run) {
  run_ = &run;
  steps_.clear();
  steps_.push({});
  objects_.clear();
  numbers_ = {};
  objects_.push({.kind = ObjectKind::descriptor});  // The kernel.
  for (LastingVector<StepIndex>& steps : std::span(steps_by_task_.data(), std::exchange(tasks_, 0)))
    steps.clear();
  begin_epoch();
}

SearchObject History::number_of(ObjectId object) {
  SearchObject& number = numbers_[raw(object)];
  if (number != SearchObject::kernel) return number;
  const ObjectKind kind = run_->kind_of(object);
  if (kind == ObjectKind::descriptor || kind == ObjectKind::signal) return SearchObject::kernel;
  number = first_unseen();
  objects_.push({.kind = kind});
  return number;
}

StepIndex History::next_of(TaskId task, StepIndex index) const {
  const LastingVector<StepIndex>& steps = steps_by_task_[raw(task)];
  const StepIndex* next = std::ranges::upper_bound(steps, index);
  return next != steps.end() ? *next : 0;
}

VectorClock History::own_past(const Step& step) const {
  VectorClock past = VectorClock::make(run_->tasks().size());
  past.add(at(step.previous).past);
  past.add(at(step.waker).past);
  return past;
}

VectorClock History::whole_past(const Step& step) const {
  VectorClock past = own_past(step);
  for (const Touch touch : step.touches) {
    for (const Visit* visit = last_against(touch); visit != nullptr; visit = visit->earlier) {
      past.add(at(visit->step).past);
      if (visit->access == Access::write) break;
    }
  }
  return past;
}

void History::watch_gate(SearchObject object, const Gate& gate) {
  SearchObjectState& state = objects_[raw(object)];
  // A task's own gate goes with its fiber to the next task, and the kernel has too many to follow.
  if (state.kind == ObjectKind::task || object == SearchObject::kernel) return;
  for (const Gate*& watched : state.gates) {
    if (watched == nullptr) watched = &gate;
    if (watched == &gate) return;
  }
}

void History::read_gates(SearchObject object) {
  gates_known_ = gates_open_ = 0;
  if (object == SearchObject::none) return;
  unsigned bit = 1;
  for (const Gate* gate : state_of(object).gates) {
    if (gate == nullptr) return;
    gates_known_ |= bit;
    gates_open_ |= gate->open ? bit : 0;
    bit *= 2;
  }
}

void History::add(Step step) {
  const StepIndex index = end();
  step.past = whole_past(step);
  step.past.add(step.task, index);
  for (const Touch touch : step.touches) {
    SearchObjectState& state = objects_[raw(touch.object)];
    const std::uint8_t known = touch.object == step.object ? gates_known_ : 0;
    state.last =
        &make_for_run<Visit>(Visit{index, touch.access, known, gates_open_, state.last, state.last_write});
    if (touch.access == Access::write) state.last_write = state.last;
  }
  steps_.push(step);
  steps_by_task_[raw(step.task)].push(index);
  tasks_ = std::max(tasks_, raw(step.task) + 1);
}

void History::mark_idle(StepIndex first) {
  for (StepIndex index = first; index < end(); ++index) steps_[index].is_idle = true;
}

}  // namespace reweave::engine::exhaustive
