#include "engine/strategy/exhaustive/history.h"

#include "engine/core/bubble.h"

namespace reweave::engine::exhaustive {

Past Past::make() {
  Past past;
  const std::size_t width = bubble.tasks.size();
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
  things_.push({.kind = ObjectKind::descriptor});  // The kernel.
  for (Array<StepIndex>& steps : std::span(steps_by_task_.data(), std::exchange(tasks_, 0))) steps.clear();
  begin_epoch();
}

Thing History::thing_for(ObjectId object) {
  Thing& thing = things_by_object_[raw(object)];
  if (thing != Thing::kernel) return thing;
  const ObjectKind kind = lane().objects.items[raw(object) - 1].kind;
  if (kind == ObjectKind::descriptor || kind == ObjectKind::signal) return Thing::kernel;
  thing = first_unseen();
  things_.push({.kind = kind});
  return thing;
}

StepIndex History::next_of(TaskId task, StepIndex index) const {
  const Array<StepIndex>& steps = steps_by_task_[raw(task)];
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

void History::watch_gate(Thing thing, const Gate& gate) {
  ThingState& state = things_[raw(thing)];
  // A task's own gate goes with its fiber to the next task, and the kernel has too many to follow.
  if (state.kind == ObjectKind::task || thing == Thing::kernel) return;
  for (const Gate*& watched : state.gates) {
    if (watched == nullptr) watched = &gate;
    if (watched == &gate) return;
  }
}

void History::read_gates(Thing thing) {
  gates_known_ = gates_open_ = 0;
  if (thing == Thing::none) return;
  unsigned bit = 1;
  for (const Gate* gate : state_of(thing).gates) {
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
    ThingState& state = things_[raw(touch.thing)];
    const std::uint8_t known = touch.thing == step.thing ? gates_known_ : 0;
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
