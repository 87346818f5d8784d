#include "engine/strategy/probe.h"

#include <unwind.h>

#include <array>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/platform/fiber.h"

namespace reweave::engine {

/// The DWARF numbers of rbx, rbp and r12 to r15, which a call preserves.
constexpr std::array kPreservedRegisters{3, 6, 12, 13, 14, 15};

/// Where a parked task will go on. All zero until it has first been switched from.
struct ParkedRegisters {
  std::uint64_t code;
  std::uint64_t stack;
  std::uint64_t thread;
  std::array<std::uint64_t, kPreservedRegisters.size()> preserved;
};

/// replay/commands/gdb_commands.py reads this as a row of 64-bit words, so that it works with a stripped
/// engine.
struct Probe {
  // The debugger writes these two. It is always offered the first step.
  std::uint64_t stop_at_step = 1;
  std::uint64_t stop_at_switch = 0;

  std::uint64_t step = 0;
  std::uint64_t task = 0;
  std::uint64_t turn = 0;  ///< The step at which `task` was switched to.
  std::uint64_t turn_before = 0;
  std::uint64_t ended = 0;
  std::uint64_t ending = 0;

  std::uint64_t task_count = 0;
  Task* const* tasks = nullptr;  ///< By TaskId, like `registers`. Null once finished.
  const ParkedRegisters* registers = nullptr;

  // Where things are in a Task, and in an Object.
  std::uint64_t op_offset = offsetof(Task, pending.op);
  std::uint64_t object_offset = offsetof(Task, pending.object);
  std::uint64_t ready_index_offset = offsetof(Task, ready_index);
  std::uint64_t outside_offset = offsetof(Task, outside);
  std::uint64_t object_id_offset = offsetof(Object, id);
};

extern "C" {
[[gnu::visibility("default")]] constinit Probe reweave_probe;

/// The debugger's breakpoint. It is called on the stack of the task whose step is next, or that ended the
/// run.
[[gnu::visibility("default"), gnu::noinline]] void reweave_probe_stop() { asm volatile("" : : : "memory"); }
}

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
    ParkedRegisters& registers = probe_state().parked[raw(task->id)];
    registers.thread = from.thread;
    registers.code = reinterpret_cast<std::uint64_t>(__builtin_return_address(0));
    _Unwind_Backtrace(
        [](_Unwind_Context* frame, void* data) {
          auto& found = *static_cast<ParkedRegisters*>(data);
          if (_Unwind_GetIP(frame) != found.code) return _URC_NO_REASON;
          found.stack = _Unwind_GetCFA(frame);
          for (std::size_t index = 0; index < kPreservedRegisters.size(); ++index) {
            found.preserved[index] = _Unwind_GetGR(frame, kPreservedRegisters[index]);
          }
          return _URC_END_OF_STACK;
        },
        &registers);
  }
  if (probe_state().earlier_hooks.before != nullptr) probe_state().earlier_hooks.before(from, to);
}

void after_switch(Fiber& resumed) {
  if (probe_state().earlier_hooks.after != nullptr) probe_state().earlier_hooks.after(resumed);
  if (std::exchange(probe_state().stops_after_switch, false)) reweave_probe_stop();
}

class Probed final : public Picker {
 public:
  explicit Probed(Picker& picker) : picker_(picker) {}

  Task& pick(Task* running) override {
    Task& next = picker_.pick(running);
    Probe& probe = reweave_probe;
    probe.step = lane().outcome.steps + 1;
    const bool switches = std::exchange(probe.task, raw(next.id)) != raw(next.id);
    if (switches || probe.step == 1) probe.turn_before = std::exchange(probe.turn, probe.step);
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
    picker_.on_spawn(parent, child);
  }

  void on_end() override {
    reweave_probe.ended = 1;
    reweave_probe.ending = raw(lane().outcome.ending);
    reweave_probe_stop();
    picker_.on_end();
  }

  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    return picker_.choose(task, kind, alternatives);
  }
  bool consult_outside(bool idle) override { return picker_.consult_outside(idle); }
  std::uint64_t observe(Task& task, std::uint64_t observed) override {
    return picker_.observe(task, observed);
  }

 private:
  Picker& picker_;
};

}  // namespace

Picker& make_probed(Picker& picker) {
  probe_state().earlier_hooks = watch_switches({.before = before_switch, .after = after_switch});
  return make_for_run<Probed>(picker);
}

}  // namespace reweave::engine
