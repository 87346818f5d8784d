#include "engine/core/scheduler.h"

#include "engine/core/bubble.h"
#include "engine/core/ending.h"
#include "engine/core/idle.h"
#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/spin.h"
#include "engine/fiber/fiber.h"

namespace reweave::engine {
namespace {

/// How many waiters of a gate compete when it opens. Later ones queue behind them.
constexpr std::uint32_t kMaxAdmitted = 128;

/// A waiter that keeps losing a contended lock would fill the trace with blocks and wakes.
constexpr std::uint8_t kMaxTransitions = 4;

void record_block(Task& task, Blocking blocking) {
  if (task.transitions >= kMaxTransitions) return;
  ++task.transitions;
  record_operation(EventKind::block, raw(blocking), task);
}

void make_ready(Task& task) {
  bubble.ready.insert(task);
  if (task.transitions % 2 == 0) return;
  ++task.transitions;
  const std::uint64_t waker = bubble.waker == Waker::task ? raw(bubble.running->id) : 0;
  record({.kind = EventKind::wake, .flags = raw(bubble.waker), .task = task.id, .value = waker});
}

void block(Task& task, Blocking blocking) {
  bubble.ready.erase(task);
  record_block(task, blocking);
}

void join_gate(Task& task) {
  Gate& gate = *task.gate;
  if (gate.admitted.size() < kMaxAdmitted) [[likely]] {
    gate.admitted.push(task);
    return;
  }
  add_trait(trait::kUnmodelledOrder);
  gate.overflow.push(task);
  if (task.ready()) block(task, Blocking::durable);
}

void leave_gate(Task& task) {
  Gate& gate = *std::exchange(task.gate, nullptr);
  if (task.queue == nullptr) return;
  task.queue->remove(task);
  if (gate.overflow.empty() || gate.admitted.size() == kMaxAdmitted) [[likely]]
    return;
  Task& promoted = *gate.overflow.front();
  gate.overflow.remove(promoted);
  gate.admitted.push(promoted);
  if (gate.open) make_ready(promoted);
}

void time_out(Timer& timer) {
  Task& task = *static_cast<Task*>(timer.owner);
  if (task.gate != nullptr) leave_gate(task);
  if (task.outside != nullptr) stop_watching(task);
  bubble.dozing.erase(task);
  task.expired = true;
  make_ready(task);
}

void arm_timeout(Task& task, VirtualTime deadline) {
  task.timeout.fire = time_out;
  task.timeout.owner = &task;
  arm(task.timeout, deadline);
}

[[gnu::noinline]] void wake_spuriously(Task& task) {
  bubble.dozing.erase(task);
  bubble.ready.insert(task);
  task.woken = Woken::spuriously;
  ++lane().outcome.spurious_wakeups;
}

[[gnu::always_inline]] inline Task* decide(Task* last) {
  Lane& shared = lane();
  if (bubble.ready.empty() || shared.outcome.steps >= bubble.alarm) [[unlikely]] {
    // A timer may fire now, and must find the task waiting.
    if (last != nullptr && last->gate != nullptr && last->queue == nullptr) join_gate(*last);
    if (!attend()) return nullptr;
  }
  Task* const running = last != nullptr && last->ready() ? last : nullptr;
  shared.choices += bubble.ready.size() > 1 ? 1 : 0;
  Task& next = bubble.picker->pick(running);

  std::uint8_t flags = 0;
  if (&next != running) {
    if (!next.ready()) [[unlikely]] {
      wake_spuriously(next);
      flags = step_flag::kSpurious;
    }
    if (running != nullptr && !running->yielding) {
      flags |= step_flag::kPreemption;
      ++shared.outcome.preemptions;
    }
  }
  next.last_step = ++shared.outcome.steps;
  add_to_hash((std::uint64_t{raw(next.id)} << 8) | raw(next.pending.op));
  record_operation(EventKind::step, flags, next);
  bubble.running = &next;
  return &next;
}

[[gnu::always_inline]] inline void take_turns(Task& task) {
  Fiber& own = *task.fiber;
  Task* next = decide(&task);
  if (next == &task) return;
  // A task that goes straight through an open gate never joins its queue.
  if (task.gate != nullptr && task.queue == nullptr) join_gate(task);
  switch_fiber(own, next != nullptr ? *next->fiber : host_fiber());
  if (bubble.inspector != nullptr) [[unlikely]]
    show_stack(task);
  if (bubble.on_resume != nullptr) [[unlikely]]
    std::exchange(bubble.on_resume, nullptr)(task);
}

[[gnu::always_inline]] inline void set_pending(Task& task, const Operation& operation) {
  task.pending = operation;
  asm("movq %%rsp, %0" : "=r"(task.stack_pointer));
  task.yielding = false;
  task.transitions = 0;
  task.clock_reads = 0;
  if (bubble.stacks_until != 0) [[unlikely]] {
    task.stack = lane().outcome.steps < bubble.stacks_until ? capture_stack() : StackId::none;
  }
}

}  // namespace

void announce(Task& task, const Operation& operation) { set_pending(task, operation); }

void reschedule(Task& task) {
  take_turns(task);
  if (task.interrupted) [[unlikely]]
    divert(task);
}

Task* choose_next(Task* last) { return decide(last); }

void perform(Task& task, const Operation& operation) {
  do {
    set_pending(task, operation);
    take_turns(task);
  } while (task.interrupted && divert(task));
}

bool pass(Task& task, Gate& gate, const Operation& operation, VirtualTime deadline) {
  set_pending(task, operation);
  if (deadline > now()) [[likely]] {
    task.gate = &gate;
    if (deadline != kNever) [[unlikely]]
      arm_timeout(task, deadline);
    if (!gate.open) block(task, Blocking::durable);
  }
  take_turns(task);
  if (task.gate != nullptr) leave_gate(task);
  if (task.interrupted) [[unlikely]] {
    disarm(task.timeout);
    divert(task);
    return task.woken != Woken::interrupted && pass(task, gate, operation, deadline);
  }
  if (deadline != kNever) [[unlikely]] {
    disarm(task.timeout);
    if (!gate.open) record_failed_attempt(task);
  }
  return gate.open;
}

void set_gate_with_waiters(Gate& gate, bool open) {
  if (std::exchange(gate.open, open) == open) return;
  for (Task* task = gate.admitted.front(); task != nullptr; task = task->next) {
    if (open) {
      make_ready(*task);
    } else {
      block(*task, Blocking::durable);
    }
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
    if (wait.may_be_spurious) bubble.dozing.insert(task);
    if (wait.outside != nullptr) start_watching(task, *wait.outside);
  }
  take_turns(task);
  task.parked = false;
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
  bubble.dozing.erase(sleeper);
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

void await_settle(Task& task, Code code) {
  bubble.settling.push(&task);
  park(task, {Op::settle, nullptr, code});
  if (observer != nullptr) observer->on_settle(task);
}

std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) {
  if (alternatives == 1) return 0;
  const std::uint32_t taken = bubble.picker->choose(task, kind, alternatives);
  add_to_hash(~std::uint64_t{taken});
  record({EventKind::choice, raw(kind), task.id, alternatives, taken});
  return taken;
}

std::uint64_t observe(Task& task, std::uint64_t observed) {
  const std::uint64_t value = bubble.picker->observe(task, observed);
  record({EventKind::choice, raw(ChoiceKind::input), task.id, 0, value});
  return value;
}

void record_failed_attempt(Task& task) { record({.kind = EventKind::fail, .task = task.id}); }

void record_also(Task& task, Object& object, Access access) {
  record({.kind = EventKind::also, .flags = raw(access), .task = task.id, .value = raw(object.id)});
}

}  // namespace reweave::engine
