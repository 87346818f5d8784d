#include "engine/core/scheduler.h"

#include "engine/core/baton.h"
#include "engine/core/ending.h"
#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/output_marks.h"
#include "engine/core/outside.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/core/step.h"

namespace reweave::engine {
namespace {

using step::block;
using step::leave_gate;
using step::make_ready;
using step::set_pending;
using step::yield_to_scheduler;

void time_out(Timer& timer) {
  Task& task = *static_cast<Task*>(timer.owner);
  if (task.gate != nullptr) leave_gate(task);
  if (task.outside != nullptr) stop_watching(task);
  bubble().may_wake_spuriously.erase(task);
  task.expired = true;
  make_ready(task);
}

void arm_timeout(Task& task, VirtualTime deadline) {
  if (task.pending.op != Op::sleep) note_timed_wait(task);
  task.timeout.fire = time_out;
  task.timeout.owner = &task;
  arm(task.timeout, deadline);
}

}  // namespace

void step::collect_stack(Task& task) {
  task.stack = lane().outcome.steps < bubble().stacks_until ? capture_stack() : StackId::none;
  task.short_label = 0;
  mark_buffered_output(task);
}

bool step::handle_idle_after(Task* last) {
  // A timer may fire now, and must find the task waiting.
  if (last != nullptr && last->gate != nullptr && last->queue == nullptr) join_gate(*last);
  return handle_idle();
}

void step::wake_spuriously(Task& task) {
  bubble().may_wake_spuriously.erase(task);
  bubble().ready.insert(task);
  task.woken = Woken::spuriously;
  ++lane().outcome.spurious_wakeups;
}

void step::join_overflow(Task& task) {
  add_trait(trait::kUnmodelledOrder);
  task.gate->overflow.push(task);
  if (task.ready()) block(task, Blocking::durable);
}

void step::promote(Gate& gate) {
  if (gate.admitted.size() == kMaxAdmitted) return;
  Task& promoted = *gate.overflow.front();
  gate.overflow.remove(promoted);
  gate.admitted.push(promoted);
  if (gate.open) make_ready(promoted);
}

void step::switch_process(Task& task, Task& next) {
  Task& resumed = await_local_task(next);
  if (&resumed != &task) switch_fiber(*task.fiber, *resumed.fiber);
}

void step::on_resumed(Task& task) {
  if (bubble().inspector != nullptr) show_stack(task);
  std::exchange(bubble().on_resume, nullptr)(task);
}

void step::repeat_after_interruption(Task& task) {
  const Operation operation = task.pending;
  while (task.interrupted && abandon_step(task)) {
    set_pending(task, operation);
    yield_to_scheduler(task);
  }
}

bool step::pass_after_interruption(Task& task, Gate& gate, VirtualTime deadline) {
  const Operation operation = task.pending;
  disarm(task.timeout);
  abandon_step(task);
  return task.woken != Woken::interrupted && engine::pass(task, gate, operation, deadline);
}

void step::finish_minor(Task& task) {
  yield_to_scheduler(task);
  if (task.interrupted) repeat_after_interruption(task);
}

void announce(Task& task, const Operation& operation) { set_pending(task, operation); }

void reschedule(Task& task) {
  yield_to_scheduler(task);
  if (task.interrupted) [[unlikely]]
    abandon_step(task);
}

Task* choose_next(Task* last) { return step::decide(last); }

void perform(Task& task, const Operation& operation) { step::perform(task, operation); }

bool pass(Task& task, Gate& gate, const Operation& operation, VirtualTime deadline) {
  set_pending(task, operation);
  if (deadline > now()) [[likely]] {
    task.gate = &gate;
    if (deadline != kNever) [[unlikely]]
      arm_timeout(task, deadline);
    if (!gate.open) block(task, Blocking::durable);
  }
  yield_to_scheduler(task);
  if (task.gate != nullptr) leave_gate(task);
  if (task.interrupted) [[unlikely]]
    return step::pass_after_interruption(task, gate, deadline);
  if (deadline != kNever) [[unlikely]] {
    disarm(task.timeout);
    if (!gate.open) record_failed_attempt(task);
  }
  return gate.open;
}

void set_gate_with_waiters(Gate& gate, bool open) {
  if (std::exchange(gate.open, open) == open) return;
  if (open) {
    for (Task* task = gate.admitted.front(); task != nullptr; task = task->next) make_ready(*task);
  } else {
    for (Task* task = gate.admitted.front(); task != nullptr; task = task->next)
      block(*task, Blocking::durable);
  }
}

Woken park(Task& task, const Operation& operation, const Wait& wait) {
  set_pending(task, operation);
  task.parked = true;
  task.woken = Woken::not_yet;
  task.expired = wait.deadline <= now();
  if (!task.expired) {
    task.spins = 0;
    block(task, wait.outside != nullptr ? Blocking::external : Blocking::durable);
    if (wait.deadline != kNever) arm_timeout(task, wait.deadline);
    if (wait.may_be_spurious && varies(Variation::spurious_wakeups))
      bubble().may_wake_spuriously.insert(task);
    if (wait.outside != nullptr) start_watching(task, *wait.outside);
  }
  yield_to_scheduler(task);
  task.parked = false;
  note_barrier(task);
  if (task.timeout.armed()) disarm(task.timeout);
  if (task.woken != Woken::not_yet) return task.woken;
  if (operation.op != Op::sleep) record_failed_attempt(task);
  return Woken::by_timeout;
}

void wake(Task& sleeper, Woken reason) {
  if (!sleeper.parked || sleeper.woken != Woken::not_yet) return;
  sleeper.woken = reason;
  if (sleeper.timeout.armed()) disarm(sleeper.timeout);
  if (sleeper.outside != nullptr) stop_watching(sleeper);
  bubble().may_wake_spuriously.erase(sleeper);
  make_ready(sleeper);
  note_progress();
}

void interrupt(Task& task) {
  task.interrupted = true;
  if (task.gate != nullptr) {
    leave_gate(task);
    make_ready(task);
  } else if (task.interruptible) {
    wake(task, Woken::interrupted);
  }
  note_progress();
}

void withdraw_from_waits(Task& task) {
  if (task.resting) end_rests();
  disarm(task.timeout);
  if (task.gate != nullptr) leave_gate(task);
  if (task.queue != nullptr) task.queue->remove(task);
  if (task.outside != nullptr) stop_watching(task);
  bubble().may_wake_spuriously.erase(task);
  task.parked = false;
}

void await_settle(Task& task, Code code) {
  bubble().settling.push(&task);
  park(task, {Op::settle, nullptr, code});
  if (worker.observer != nullptr) worker.observer->on_settle(task);
}

std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) {
  if (alternatives == 1) return 0;
  const ChoiceTraits& traits = traits_of(kind);
  if (traits.variation && !varies(*traits.variation)) return 0;
  const std::uint32_t taken = bubble().picker->choose(task, kind, alternatives);
  if (traits.role == ChoiceRole::departure) {
    ++lane().choices;
    lane().outcome.other_departures += taken != 0 ? 1 : 0;
  }
  if (taken != 0 || traits.is_in_every_recording())
    add_to_hash(~(std::uint64_t{raw(counted_as(kind))} << 32 | taken));
  record({EventKind::choice, raw(kind), task.id, alternatives, taken});
  return taken;
}

std::uint64_t observe(Task& task, std::uint64_t observed) {
  const std::uint64_t value = bubble().picker->observe(task, observed);
  if (value != 0) add_trait(trait::kHeardOutside);
  record({EventKind::choice, raw(ChoiceKind::input), task.id, 0, value});
  return value;
}

void record_failed_attempt(Task& task) { record({.kind = EventKind::fail, .task = task.id}); }

void record_result(Task& task, ResultKind kind, std::uint64_t value) {
  record({.kind = EventKind::result, .flags = raw(kind), .task = task.id, .value = value});
}

void record_also(Task& task, Object& object, Access access) {
  record({.kind = EventKind::also, .flags = raw(access), .task = task.id, .value = raw(object.id)});
}

}  // namespace reweave::engine
