#include "engine/kernel/time/cycles.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <x86intrin.h>

#include <csignal>
#include <cstring>

#include "engine/core/interrupt.h"
#include "engine/core/state.h"
#include "engine/platform/raw_syscall.h"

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

void set_trapped(bool wanted) { raw_syscall(SYS_prctl, PR_SET_TSC, wanted ? PR_TSC_SIGSEGV : PR_TSC_ENABLE); }

/// 0 unless the instruction is rdtsc or rdtscp.
int length_of_instruction(const ucontext_t& context) {
  const auto* code = reinterpret_cast<const unsigned char*>(context.uc_mcontext.gregs[REG_RIP]);
  if (code[0] != 0x0f) return 0;
  if (code[1] == 0x31) return 2;
  return code[1] == 0x01 && code[2] == 0xf9 ? 3 : 0;
}

void give(ucontext_t& context, std::uint64_t cycles) {
  greg_t* registers = context.uc_mcontext.gregs;
  const int length = length_of_instruction(context);
  registers[REG_RAX] = static_cast<greg_t>(cycles & 0xffffffff);
  registers[REG_RDX] = static_cast<greg_t>(cycles >> 32);
  if (length == 3) registers[REG_RCX] = 0;  // The CPU's number.
  registers[REG_RIP] += length;
}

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
  constexpr greg_t kGeneralProtection = 13;
  if (context.uc_mcontext.gregs[REG_TRAPNO] != kGeneralProtection || length_of_instruction(context) == 0)
    return false;
  // The kernel's own clock functions, which glibc calls for itself, turn the real counter into real time.
  const auto code = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
  Task* task = code - getauxval(AT_SYSINFO_EHDR) < kVdsoReach ? nullptr : current_task();
  if (task == nullptr) {
    set_trapped(false);
    give(context, __rdtsc());
    set_trapped(true);
  } else if (reading_clock_may_switch(*task)) {
    trap_on_return();
  } else {
    read_cycle_counter(*task, context);
  }
  return true;
}

bool read_cycle_counter(Task& task, ucontext_t& context) {
  if (length_of_instruction(context) == 0) return false;
  const VirtualTime time = read_clock(task, reinterpret_cast<Code>(context.uc_mcontext.gregs[REG_RIP] + 1));
  give(context, kFirstCycle + static_cast<std::uint64_t>(time.time_since_epoch().count()) +
                    ++cycle_counter().readings);
  return true;
}

RealCycleCounter::RealCycleCounter() : was_trapped_(false) {
  int mode = PR_TSC_ENABLE;
  if (worker.traps_cycle_counter) raw_syscall(SYS_prctl, PR_GET_TSC, &mode);
  was_trapped_ = mode == PR_TSC_SIGSEGV;
  if (was_trapped_) set_trapped(false);
}

RealCycleCounter::~RealCycleCounter() {
  if (was_trapped_ && worker.is_serving) set_trapped(true);
}

/// Not sooner, since the real threads that a test's set-up starts would inherit it.
void trap_cycle_counter() {
  if (worker.can_trap && !std::exchange(worker.traps_cycle_counter, true)) set_trapped(true);
}

}  // namespace reweave::engine
