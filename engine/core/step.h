// The common course of a step, inline. scheduler.cpp makes its functions of these, and the few primitives
// whose steps decide how fast a run is use them directly: after a switch, each frame that is returned through
// costs a mispredicted branch.
#pragma once

#include <cstdint>

#include "engine/core/idle.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/platform/fiber.h"
#include "engine/platform/processor.h"

namespace reweave::engine::step {

/// How many waiters of a gate compete when it opens. Later ones queue behind them.
inline constexpr std::uint32_t kMaxAdmitted = 128;

/// A waiter that keeps losing a contended lock would fill the trace with blocks and wakes.
inline constexpr std::uint8_t kMaxTransitions = 4;

// The uncommon paths, in scheduler.cpp.
void collect_stack(Task& task);
bool handle_idle_after(Task* last);
void wake_spuriously(Task& task);
void join_overflow(Task& task);
void promote(Gate& gate);
void on_resumed(Task& task);
void switch_process(Task& task, Task& next);
void repeat_after_interruption(Task& task);
bool pass_after_interruption(Task& task, Gate& gate, VirtualTime deadline);

[[gnu::always_inline]] inline void set_pending(Task& task, const Operation& operation) {
  label_pending(task, operation);
  task.stack_pointer = stack_pointer();
  task.yielding = false;
  task.transitions = 0;
  task.clock_reads = 0;
  if (bubble().stacks_until != 0) [[unlikely]]
    collect_stack(task);
}

[[gnu::always_inline]] inline void block(Task& task, Blocking blocking) {
  bubble().ready.erase(task);
  const bool is_news = task.transitions < kMaxTransitions;
  task.transitions += static_cast<std::uint8_t>(is_news);
  record_operation(EventKind::block, raw(blocking), task, is_news);
}

[[gnu::always_inline]] inline void make_ready(Task& task) {
  bubble().ready.insert(task);
  const bool is_news = task.transitions % 2 != 0;
  task.transitions += static_cast<std::uint8_t>(is_news);
  const std::uint64_t waker = bubble().waker == Waker::task ? raw(bubble().running->id) : 0;
  record({.kind = EventKind::wake, .flags = raw(bubble().waker), .task = task.id, .value = waker}, is_news);
}

[[gnu::always_inline]] inline void join_gate(Task& task) {
  if (task.gate->admitted.size() < kMaxAdmitted) [[likely]] {
    task.gate->admitted.push(task);
  } else {
    join_overflow(task);
  }
}

[[gnu::always_inline]] inline void leave_gate(Task& task) {
  Gate& gate = *std::exchange(task.gate, nullptr);
  if (task.queue == nullptr) return;
  task.queue->remove(task);
  if (!gate.overflow.empty()) [[unlikely]]
    promote(gate);
}

[[gnu::always_inline]] inline void record_step(Task& task, std::uint8_t flags) {
  task.last_step = ++lane().outcome.steps;
  const std::uint64_t object = task.pending.object != nullptr ? raw(task.pending.object->id) : 0;
  add_to_hash(((object << 40) & bubble().hashed_objects) | (std::uint64_t{raw(task.id)} << 8) |
              raw(task.pending.op));
  record_operation(EventKind::step, flags, task);
}

/// Returns null if all tasks have finished.
[[gnu::always_inline]] inline Task* decide(Task* last) {
  Lane& shared = lane();
  if (bubble().ready.empty() || shared.outcome.steps >= bubble().next_check) [[unlikely]] {
    if (!handle_idle_after(last)) return nullptr;
  }
  Task* const running = last != nullptr && last->ready() ? last : nullptr;
  shared.choices += bubble().ready.size() > 1 ? 1 : 0;
  Task& next = bubble().picker->pick(bubble(), running);

  const bool preempts =
      static_cast<bool>(static_cast<int>(&next != running) & (running != nullptr && !running->yielding));
  shared.outcome.preemptions += static_cast<std::uint64_t>(preempts);
  auto flags = static_cast<std::uint8_t>(static_cast<int>(preempts) * step_flag::kPreemption);
  if (!next.ready()) [[unlikely]] {
    wake_spuriously(next);
    flags |= step_flag::kSpurious;
  }
  record_step(next, flags);
  bubble().running = &next;
  return &next;
}

[[gnu::always_inline]] inline void yield_to_scheduler(Task& task) {
  Task* next = decide(&task);
  if (next == &task) return;
  // A task that goes straight through an open gate never joins its queue.
  if (task.gate != nullptr && task.queue == nullptr) join_gate(task);
  if (next != nullptr && next->process != task.process) [[unlikely]] {
    switch_process(task, *next);
  } else {
    switch_fiber(*task.fiber, next != nullptr ? *next->fiber : host_fiber());
  }
  if (bubble().inspector != nullptr || bubble().on_resume != nullptr) [[unlikely]]
    on_resumed(task);
}

/// As engine::perform.
[[gnu::always_inline]] inline void perform(Task& task, const Operation& operation) {
  set_pending(task, operation);
  yield_to_scheduler(task);
  if (task.interrupted) [[unlikely]]
    repeat_after_interruption(task);
}

void finish_minor(Task& task);

/// As engine::perform, for an operation at which a strategy may have said that it would stay.
[[gnu::always_inline]] inline void perform_minor(Task& task, const Operation& operation) {
  set_pending(task, operation);
  Picker& picker = *bubble().picker;
  if (picker.minor_stays == 0 || lane().outcome.steps >= bubble().next_check || task.interrupted)
      [[unlikely]] {
    finish_minor(task);
    return;
  }
  --picker.minor_stays;
  lane().choices += bubble().ready.size() > 1 ? 1 : 0;
  record_step(task, 0);
}

/// As engine::pass, without a deadline.
[[gnu::always_inline]] inline void pass(Task& task, Gate& gate, const Operation& operation) {
  set_pending(task, operation);
  task.gate = &gate;
  if (!gate.open) block(task, Blocking::durable);
  yield_to_scheduler(task);
  if (task.gate != nullptr) leave_gate(task);
  if (task.interrupted) [[unlikely]]
    pass_after_interruption(task, gate, kNever);
}

/// As engine::park, for a durable wait that only wake() ends, in the operation that was just performed.
[[gnu::always_inline]] inline void park_again(Task& task) {
  task.transitions = 0;
  task.parked = true;
  task.woken = Woken::not_yet;
  task.expired = false;
  task.spins = 0;
  block(task, Blocking::durable);
  yield_to_scheduler(task);
  task.parked = false;
}

}  // namespace reweave::engine::step
