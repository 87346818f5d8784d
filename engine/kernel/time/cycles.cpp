#include "engine/kernel/time/cycles.h"

#include <sys/auxv.h>

#include <csignal>

#include "engine/core/interrupt.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/platform/cycle_counter.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/signal_context.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

/// The counter runs at 1 GHz from here. Code that measures with it takes 0 for "never".
constexpr std::uint64_t kFirstCycle = std::uint64_t{1} << 40;
constexpr std::uintptr_t kVdsoReach = 4 * std::uintptr_t{4096};

}  // namespace

struct CycleCounter {
  /// Added to the clock, so that no two readings are equal.
  std::uint64_t readings = 0;
};

namespace {

CycleCounter& cycle_counter() { return *this_run().cycle_counter; }

/// Has the trap handler called once the present handler returns, on the task's own stack. The present one
/// runs on the alternate stack, which tasks share, and so cannot switch.
void trap_on_return() {
  // The signal stays pending until the return from this handler restores the mask.
  const SignalSet trap = signal_bit(SIGSYS);
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &trap, nullptr, sizeof trap);
  raw_syscall(SYS_tkill, raw_syscall(SYS_gettid), SIGSYS);
}

}  // namespace

bool handle_cycle_fault(ucontext_t& context) {
  if (!is_cycle_counter_fault(context)) return false;
  // The kernel's own clock functions, which glibc calls for itself, turn the real counter into real time.
  const std::uintptr_t code = instruction_pointer(context);
  Task* task = code - getauxval(AT_SYSINFO_EHDR) < kVdsoReach ? nullptr : current_task();
  if (task == nullptr) {
    set_cycle_counter_faults(false);
    finish_cycle_counter_read(context, real_cycle_count());
    set_cycle_counter_faults(true);
  } else if (reading_clock_may_switch(*task)) {
    trap_on_return();
  } else {
    read_cycle_counter(*task, context);
  }
  return true;
}

bool read_cycle_counter(Task& task, ucontext_t& context) {
  if (!is_at_cycle_counter_read(context)) return false;
  note_costly_turn();
  const VirtualTime time = read_clock(task, reinterpret_cast<Code>(instruction_pointer(context) + 1));
  finish_cycle_counter_read(
      context,
      kFirstCycle + static_cast<std::uint64_t>(time.time_since_epoch().count()) + ++cycle_counter().readings);
  return true;
}

RealCycleCounter::RealCycleCounter() : was_trapped_(worker.traps_cycle_counter && cycle_counter_faults()) {
  if (was_trapped_) set_cycle_counter_faults(false);
}

RealCycleCounter::~RealCycleCounter() {
  if (was_trapped_ && worker.is_serving) set_cycle_counter_faults(true);
}

/// Not sooner, since the real threads that a test's set-up starts would inherit it.
void trap_cycle_counter() {
  if (worker.can_trap && !std::exchange(worker.traps_cycle_counter, true)) set_cycle_counter_faults(true);
}

}  // namespace reweave::engine
