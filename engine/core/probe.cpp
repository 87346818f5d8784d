#include "engine/core/probe.h"

#include "engine/core/baton.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/platform/debugger.h"
#include "engine/platform/fiber.h"
#include "engine/platform/registers.h"

namespace reweave::engine {

struct ProbeState {
  Vector<ParkedRegisters> parked;

  bool stops_after_switch = false;
  ProcessEntry* followed =
      nullptr;  ///< The process that the debugger is attached to. Null stands for the first.
  Probe before_exec;
};

namespace {

ProbeState& probe_state() { return *this_run().probe_state; }

ProcessEntry* followed_process() {
  return probe_state().followed == nullptr && has_process_table() ? &first_process() : probe_state().followed;
}

bool is_followed() { return lane().order.debugged && followed_process() == this_process().entry; }

/// Only the debugger's process has a probe that anyone reads.
void run_in_followed(auto action) {
  ProcessEntry* const process = followed_process();
  if (process == nullptr || process->state == ProcessState::running) run_in(process, action);
}

void publish_tasks() {
  reweave_probe.process = this_process().entry;
  reweave_probe.task_count = probe_state().parked.size();
  reweave_probe.tasks = bubble().tasks.begin();
  reweave_probe.registers = probe_state().parked.begin();
}

void offer_step(Task& next) {
  Probe& probe = reweave_probe;
  probe.step = lane().outcome.steps + 1;
  probe.process = this_process().entry;
  probe.own_task = raw(is_local(next) ? next.id : fiber_task().id);
  const bool switches = std::exchange(probe.task, raw(next.id)) != raw(next.id);
  if (switches || probe.step == 1) probe.switched_before = std::exchange(probe.switched_at, probe.step);
  if (probe.step == probe.stop_at_step || (switches && probe.stop_at_switch != 0)) {
    probe_state().stops_after_switch = switches && is_local(next) && next.fiber->thread != pthread_self();
    if (!probe_state().stops_after_switch) reweave_probe_stop();
  }
}

/// Keeps the registers of the caller, switch_fiber, whose frame lasts for as long as the task is parked.
void before_switch(Fiber& from, Fiber& to) {
  if (const auto* task = static_cast<const Task*>(from.owner);
      task != nullptr && from.owner_epoch == run_epoch) {
    const Uncontrolled uncontrolled;
    const CallerRegisters caller = registers_at(reinterpret_cast<std::uint64_t>(__builtin_return_address(0)));
    probe_state().parked[raw(task->id)] = {caller.code, caller.stack, from.thread, caller.preserved};
  }
  if (worker.hooks_below_probe.before != nullptr) worker.hooks_below_probe.before(from, to);
}

void after_switch(Fiber& resumed) {
  if (worker.hooks_below_probe.after != nullptr) worker.hooks_below_probe.after(resumed);
  if (is_followed() && std::exchange(probe_state().stops_after_switch, false)) reweave_probe_stop();
}

class Probed final : public PickerWrapper {
 public:
  explicit Probed(Picker& picker) : PickerWrapper(picker) {
    reweave_probe.op_offset = offsetof(Task, pending.op);
    reweave_probe.object_offset = offsetof(Task, pending.object);
    reweave_probe.ready_index_offset = offsetof(Task, ready_index);
    reweave_probe.outside_offset = offsetof(Task, outside);
    reweave_probe.process_offset = offsetof(Task, process);
    reweave_probe.object_id_offset = offsetof(Object, id);
    reweave_probe_stop();
  }

  Task& pick(const Candidates& from, Task* current) override {
    Task& next = inner_.pick(from, current);
    run_in_followed([&next] { offer_step(next); });
    return next;
  }

  void on_spawn(Task* parent, Task& child) override {
    probe_state().parked.push({});
    run_in_followed([] { publish_tasks(); });
    inner_.on_spawn(parent, child);
  }

  void on_end() override {
    run_in_followed([] {
      reweave_probe.ended = 1;
      reweave_probe.ending = raw(lane().outcome.ending);
      reweave_probe_stop();
    });
    inner_.on_end();
  }
};

}  // namespace

Picker& make_probed(Picker& picker) {
  worker.hooks_below_probe = watch_switches({.before = before_switch, .after = after_switch});
  return make_for_run<Probed>(picker);
}

bool offer_fork_to_debugger() {
  if (!is_followed()) return false;
  reweave_probe.forked_task = bubble().tasks.size();
  reweave_probe_stop();
  reweave_probe.forked_task = 0;
  return std::exchange(reweave_probe.follows_fork, 0) != 0;
}

void take_debugger_along() { probe_state().followed = this_process().entry; }

void show_process_end_to_debugger() {
  if (!is_followed()) return;
  reweave_probe.ended = reweave_probe.process_ended = 1;
  reweave_probe_stop();
}

void hand_over_probe() {
  if (is_followed()) probe_state().before_exec = reweave_probe;
}

void take_over_probe() {
  if (!is_followed()) return;
  reweave_probe = probe_state().before_exec;
  worker.hooks_below_probe = watch_switches({.before = before_switch, .after = after_switch});
}

bool is_output_muted() {
  const ProcessEntry* const process = followed_process();
  if (process != nullptr && process->state != ProcessState::running) return false;
  return run_in(followed_process(), [] { return reweave_probe.is_muted != 0; });
}

}  // namespace reweave::engine
