#include "engine/strategy/exhaustive/history.h"

#include "engine/base/containers.h"
#include "engine/core/state.h"

namespace reweave::engine::exhaustive {

Past Past::make() {
  Past past;
  const std::size_t width = bubble().tasks.size();
  past.last_ = {static_cast<StepIndex*>(allocate_for_run(width * sizeof(StepIndex))), width};
  std::ranges::fill(past.last_, 0);
  return past;
}

StepIndex Past::latest_but(TaskId task) const {
  StepIndex latest = 0;
  for (std::size_t other = 0; other < last_.size(); ++other) {
    if (other != raw(task)) latest = std::max(latest, last_[other]);
  }
  return latest;
}

void Past::add(const Past& other) {
  for (std::size_t task = 0; task < other.last_.size(); ++task) {
    last_[task] = std::max(last_[task], other.last_[task]);
  }
}

void History::begin() {
  steps_.clear();
  steps_.push({});
  things_.clear();
  things_by_object_ = {};
  things_.push({.kind = ObjectKind::descriptor});  // The kernel.
  for (LastingVector<StepIndex>& steps : std::span(steps_by_task_.data(), std::exchange(tasks_, 0)))
    steps.clear();
  begin_epoch();
}

SearchObject History::thing_for(ObjectId object) {
  SearchObject& object_number = things_by_object_[raw(object)];
  if (object_number != SearchObject::kernel) return object_number;
  const ObjectKind kind = lane().objects.items[raw(object) - 1].kind;
  if (kind == ObjectKind::descriptor || kind == ObjectKind::signal) return SearchObject::kernel;
  object_number = first_unseen();
  things_.push({.kind = kind});
  return object_number;
}

StepIndex History::next_of(TaskId task, StepIndex index) const {
  const LastingVector<StepIndex>& steps = steps_by_task_[raw(task)];
  const StepIndex* next = std::ranges::upper_bound(steps, index);
  return next != steps.end() ? *next : 0;
}

Past History::own_past(const Step& step) const {
  Past past = Past::make();
  past.add(at(step.previous).past);
  past.add(at(step.waker).past);
  return past;
}

Past History::whole_past(const Step& step) const {
  Past past = own_past(step);
  for (const Touch touch : step.touches) {
    for (const Visit* visit = last_against(touch); visit != nullptr; visit = visit->earlier) {
      past.add(at(visit->step).past);
      if (visit->access == Access::write) break;
    }
  }
  return past;
}

void History::watch_gate(SearchObject object_number, const Gate& gate) {
  SearchObjectState& state = things_[raw(object_number)];
  // A task's own gate goes with its fiber to the next task, and the kernel has too many to follow.
  if (state.kind == ObjectKind::task || object_number == SearchObject::kernel) return;
  for (const Gate*& watched : state.gates) {
    if (watched == nullptr) watched = &gate;
    if (watched == &gate) return;
  }
}

void History::read_gates(SearchObject object_number) {
  gates_known_ = gates_open_ = 0;
  if (object_number == SearchObject::none) return;
  unsigned bit = 1;
  for (const Gate* gate : state_of(object_number).gates) {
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
    SearchObjectState& state = things_[raw(touch.object_number)];
    const std::uint8_t known = touch.object_number == step.object_number ? gates_known_ : 0;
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
