#include "engine/strategy/exhaustive/tracker.h"

namespace reweave::engine::exhaustive {
namespace {

/// On these, a task that another has woken has been dealt with already, and only goes on its way.
bool is_served_by_waker(ObjectKind kind) {
  return kind == ObjectKind::condition || kind == ObjectKind::futex || kind == ObjectKind::barrier ||
         kind == ObjectKind::channel;
}

std::optional<Gap> gap_of(Op op, const Outcome& outcome) {
  // A signal or a cancellation takes effect at steps that do not declare it.
  if (op == Op::send_signal || op == Op::wait_for_signal || op == Op::cancel) return Gap::unmodelled;
  if (op == Op::read_clock) return Gap::clock_advanced;
  // Whether a futex is called at all depends on the atomics around it.
  const bool is_futex = op == Op::futex_wait || op == Op::futex_wake;
  if (is_futex && !outcome.has(trait::kInstrumented)) return Gap::hidden_atomics;
  return std::nullopt;
}

}  // namespace

void Tracker::begin(SearchedRun& run, History& history) {
  run_ = &run;
  history_ = &history;
  task_ = nullptr;
}

void Tracker::on_spawn(Task& child) {
  tasks_[raw(child.id)] = {.last = history_->end() - (is_open() ? 0 : 1)};
  history_->number_of(child.object.id);
  closed_.is_eventful = true;
}

SearchObject Tracker::object_of(const Operation& operation) {
  if (access_of(operation.op) == Access::none) return SearchObject::none;
  return operation.object != nullptr ? history_->number_of(operation.object->id) : SearchObject::kernel;
}

void Tracker::touch(SearchObject object, Access access) {
  if (object == SearchObject::none || access == Access::none) return;
  for (Touch& known : touches_) {
    if (known.object != object) continue;
    known.access = std::max(known.access, access);
    return;
  }
  touches_.push({object, access});
}

std::span<const Touch> Tracker::take_touches() {
  if (touches_.empty()) return {};
  auto* copy = static_cast<Touch*>(allocate_for_run(touches_.size() * sizeof(Touch)));
  return {copy, std::ranges::copy(touches_, copy).out};
}

void Tracker::open(Task& task, const ChoicePoint& at, bool continues) {
  TaskState& state = tasks_[raw(task.id)];
  const Operation& operation = task.pending;
  task_ = &task;
  task_object_ = history_->number_of(task.object.id);
  events_before_ = run_->events().size();
  closed_ = {.step = {.task = task.id,
                      .op = operation.op,
                      .object = object_of(operation),
                      .code = operation.code,
                      .is_gated = task.gate != nullptr,
                      .gate = task.gate,
                      .previous = state.last,
                      .stretch = continues ? history_->at(state.last).stretch : history_->end(),
                      .at = at},
             .gap = gap_of(operation.op, run_->outcome())};
  const SearchObject object = closed_.step.object;
  history_->read_gates(object);
  touches_.clear();
  touch(object, access_of(operation.op));
  // Readers decide whether a writer gets a read-write lock, so its attempt must conflict with them.
  only_tries_ = object != SearchObject::none && object != SearchObject::kernel &&
                history_->state_of(object).kind != ObjectKind::rwlock;
  closed_.is_eventful =
      object == SearchObject::kernel || operation.op == Op::wait || operation.op == Op::set_timer;
  if (task.parked || operation.op == Op::wake_up) open_end_of_wait(task);
  state.is_waiting = state.is_waiting || operation.op == Op::wait;
}

void Tracker::open_end_of_wait(const Task& task) {
  TaskState& state = tasks_[raw(task.id)];
  Step& step = closed_.step;
  // A wait that could have ended by itself races with its waker, through the object that they share.
  step.waker = task.expired || state.wakes_itself ? 0 : state.waker;
  state = {.last = state.last};
  only_tries_ = false;
  closed_.is_eventful = true;
  if (step.object == SearchObject::none) return;

  // A select is still among the waiters of all its cases, and passes on the ticks that it leaves.
  const std::span<const Touch> cases = history_->at(step.previous).touches;
  const auto is_timer = [this](Touch it) { return history_->state_of(it.object).kind == ObjectKind::timer; };
  if (step.op == Op::select && std::ranges::any_of(cases, is_timer)) {
    for (const Touch it : cases) touch(it.object, Access::write);
  } else if (step.waker != 0 && is_served_by_waker(history_->state_of(step.object).kind)) {
    touches_.clear();
  }
}

void Tracker::on_choice(ChoiceKind kind) {
  closed_.is_eventful = true;
  if (!traits_of(kind).keeps_footprint) closed_.step.reach = Footprint::Reach::any_object;
}

void Tracker::read_events(Closed& closed) {
  bool finished = false;
  Event event;
  for (EventReader reader(run_->events().subspan(events_before_)); reader.next(event);) {
    if (event.kind == EventKind::settle) {
      closed.ends_epoch = true;
    } else if (event.kind == EventKind::clock && event.flags == raw(ClockMove::past_spin)) {
      closed.gap = Gap::clock_advanced;
    } else if (closed.ends_epoch) {
      continue;
    } else if (event.kind == EventKind::also) {
      touch(history_->number_of(event.object()), static_cast<Access>(event.flags));
    } else if (event.kind == EventKind::fail) {
      closed.step.failed = true;
    } else if (event.kind == EventKind::result && event.flags == raw(ResultKind::bytes)) {
      closed.is_eventful = closed.is_eventful || event.value != 0;
    } else if (event.kind == EventKind::finish) {
      finished = true;
    }
  }
  // With more objects than one, a write to one of them could iteration a read of the others into a write.
  if (closed.step.failed && only_tries_ && touches_.size() == 1) touches_[0].access = Access::read;
  if (finished) touch(task_object_, Access::write);
}

bool Tracker::note_wakeups() {
  bool any = false;
  for (const Task* task : run_->tasks()) {
    if (task == nullptr) continue;
    TaskState& state = tasks_[raw(task->id)];
    const bool is_woken =
        state.is_waiting ? task->queue == nullptr : task->parked && task->woken == Woken::by_task;
    if (!is_woken || state.waker != 0) continue;
    state.waker = history_->end();
    any = true;
  }
  return any;
}

void Tracker::note_announcement(const Task& task) {
  const SearchObject object = object_of(task.pending);
  tasks_[raw(task.id)].gate = task.gate;
  if (task.gate == nullptr || object == SearchObject::none) return;
  history_->watch_gate(object, *task.gate);
  // Blocking here is what makes the next switch free, and another order might not have it block.
  if (run_->search().reduction == Reduction::bounded && !task.gate->open && task.pending.op != Op::join) {
    touch(object, Access::write);
  }
}

Tracker::Closed Tracker::close(bool ends_run) {
  const TaskId id = closed_.step.task;
  const Task* task = run_->tasks()[raw(id)];
  read_events(closed_);
  const bool woke_any = note_wakeups();
  if (task != nullptr && !ends_run) note_announcement(*task);
  closed_.is_eventful =
      closed_.is_eventful || woke_any || closed_.ends_epoch || task == nullptr || task->parked;
  closed_.is_blocked = task != nullptr && !task->ready();
  closed_.step.touches = take_touches();
  if (ends_run) closed_.step.reach = Footprint::Reach::every_step;
  tasks_[raw(id)].last = history_->end();
  task_ = nullptr;
  return closed_;
}

std::optional<Step> Tracker::blocked_step(const Task& task, bool has_settled) {
  const bool is_blocked = has_settled ? !task.parked : task.gate != nullptr && !task.ready();
  const SearchObject object = is_blocked ? object_of(task.pending) : SearchObject::none;
  if (object == SearchObject::none) return std::nullopt;
  touches_.clear();
  touch(object, access_of(task.pending.op));
  const TaskState& state = tasks_[raw(task.id)];
  return Step{.task = task.id,
              .op = task.pending.op,
              .object = object,
              .is_gated = true,
              .gate = state.gate,
              .previous = state.last,
              .touches = take_touches()};
}

}  // namespace reweave::engine::exhaustive
