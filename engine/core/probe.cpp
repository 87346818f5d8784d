#include "engine/core/probe.h"

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/platform/debugger.h"
#include "engine/platform/fiber.h"
#include "engine/platform/registers.h"

namespace reweave::engine {

struct ProbeState {
  Vector<ParkedRegisters> parked;
  SwitchHooks earlier_hooks;
  bool stops_after_switch = false;
};

namespace {

ProbeState& probe_state() { return *this_run().probe_state; }

/// Keeps the registers of the caller, switch_fiber, whose frame lasts for as long as the task is parked.
void before_switch(Fiber& from, Fiber& to) {
  if (const auto* task = static_cast<const Task*>(from.owner)) {
    const Uncontrolled uncontrolled;
    const CallerRegisters caller = registers_at(reinterpret_cast<std::uint64_t>(__builtin_return_address(0)));
    probe_state().parked[raw(task->id)] = {caller.code, caller.stack, from.thread, caller.preserved};
  }
  if (probe_state().earlier_hooks.before != nullptr) probe_state().earlier_hooks.before(from, to);
}

void after_switch(Fiber& resumed) {
  if (probe_state().earlier_hooks.after != nullptr) probe_state().earlier_hooks.after(resumed);
  if (std::exchange(probe_state().stops_after_switch, false)) reweave_probe_stop();
}

class Probed final : public PickerWrapper {
 public:
  explicit Probed(Picker& picker) : PickerWrapper(picker) {
    reweave_probe.op_offset = offsetof(Task, pending.op);
    reweave_probe.object_offset = offsetof(Task, pending.object);
    reweave_probe.ready_index_offset = offsetof(Task, ready_index);
    reweave_probe.outside_offset = offsetof(Task, outside);
    reweave_probe.object_id_offset = offsetof(Object, id);
    reweave_probe_stop();
  }

  Task& pick(const Candidates& from, Task* current) override {
    Task& next = inner_.pick(from, current);
    Probe& probe = reweave_probe;
    probe.step = lane().outcome.steps + 1;
    const bool switches = std::exchange(probe.task, raw(next.id)) != raw(next.id);
    if (switches || probe.step == 1) probe.switched_before = std::exchange(probe.switched_at, probe.step);
    if (probe.step == probe.stop_at_step || (switches && probe.stop_at_switch != 0)) {
      probe_state().stops_after_switch = switches && next.fiber->thread != pthread_self();
      if (!probe_state().stops_after_switch) reweave_probe_stop();
    }
    return next;
  }

  void on_spawn(Task* parent, Task& child) override {
    probe_state().parked.push({});
    reweave_probe.task_count = probe_state().parked.size();
    reweave_probe.tasks = bubble().tasks.begin();
    reweave_probe.registers = probe_state().parked.begin();
    inner_.on_spawn(parent, child);
  }

  void on_end() override {
    reweave_probe.ended = 1;
    reweave_probe.ending = raw(lane().outcome.ending);
    reweave_probe_stop();
    inner_.on_end();
  }
};

}  // namespace

Picker& make_probed(Picker& picker) {
  probe_state().earlier_hooks = watch_switches({.before = before_switch, .after = after_switch});
  return make_for_run<Probed>(picker);
}

}  // namespace reweave::engine
