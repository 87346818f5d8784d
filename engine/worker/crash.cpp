#include "engine/worker/crash.h"

#include <ucontext.h>

#include <csignal>
#include <cstring>

#include "engine/base/text.h"
#include "engine/core/baton.h"
#include "engine/core/ending.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/time/cycles.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/signal_context.h"
#include "engine/platform/stack.h"
#include "engine/sites/sites.h"
#include "engine/worker/loop_sampler.h"
#include "engine/worker/start.h"
#include "engine/worker/watchdog.h"

namespace reweave::engine {
namespace {

constexpr std::size_t kHandlerStackBytes = std::size_t{256} << 10;

/// A fault this close to the stack pointer is the stack's own.
constexpr std::uintptr_t kOverflowReach = 1 << 16;

/// The program's handler may be switched from, and another task's trap would then overwrite its frames. So
/// there are two stacks side by side. The return from the handler goes back to the first.
void use_other_handler_stack(const ucontext_t& context) {
  stack_t stack = context.uc_stack;
  if (stack.ss_size != kHandlerStackBytes) return;
  stack.ss_sp = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(stack.ss_sp) ^ kHandlerStackBytes);
  stack.ss_flags = 0;
  change_signal_stack(stack);
}

void on_crash(int signal, siginfo_t* info, void* data) {
  auto& context = *static_cast<ucontext_t*>(data);
  if (serve_site_signal(*info, context) || continue_sample(*info, context)) return;
  if (signal == SIGSEGV) {
    const Uncontrolled uncontrolled;
    if (grow_stack_for_engine(*info, context)) return;
  }
  blame_original_instruction(context);
  if (!is_worker() || !holds_baton()) return forward_or_die(signal, info, context);
  if (signal == SIGSEGV && info->si_code == SI_KERNEL && handle_cycle_fault(context)) return;
  if (program_action(signal).has_handler()) use_other_handler_stack(context);
  if (lane().phase != Phase::concluded && forward_to_program(signal, info, context)) return;
  if (info->si_code <= 0 && info->si_pid != raw_syscall(SYS_getpid) &&
      !lane().outcome.has(trait::kStartedChild))
    end_run(Ending::killed, signal);
  const bool is_fault = (signal == SIGSEGV || signal == SIGBUS) && info->si_code > 0;
  const auto address = is_fault ? reinterpret_cast<std::uintptr_t>(info->si_addr) : 0;
  const bool overflow = is_fault && address - stack_pointer(context) + kOverflowReach < 2 * kOverflowReach;
  // The unwinder would fault on a call through a bad pointer.
  if (is_fault && instruction_pointer(context) == address) step_back_to_caller(context);
  if (lane().phase != Phase::concluded) {
    const Task* task = task_of(pthread_self());
    note_cause_of_end(
        overflow ? Message(Topic::stack_overflow, sigabbrev_np(signal))
                 : Message(Topic::signal, sigdescr_np(signal), sigabbrev_np(signal)),
        {.task = task != nullptr ? task->id : TaskId::none, .stack = capture_stack(), .address = address});
  }
  end_by_signal(signal);
}

void on_watchdog(int /*signal*/, siginfo_t* info, void* context) {
  if (!is_worker() || lane().phase == Phase::concluded || !holds_baton()) return;
  if (const int value = info->si_value.sival_int; value < 0)
    return begin_sample(static_cast<WaitLevel>(-value), *static_cast<ucontext_t*>(context));
  const auto ending = static_cast<Ending>(info->si_value.sival_int);
  if (ending == Ending::escaped && worker.call_in_kernel >= 0)
    end_run_here(ending, Message(Topic::blocked_in_named_call, name_system_call(worker.call_in_kernel)));
  end_run_here(ending, describe_stall(ending));
}

}  // namespace

void catch_crashes() {
  constexpr std::size_t kPairBytes = 2 * kHandlerStackBytes;
  const auto memory = reinterpret_cast<std::uintptr_t>(allocate_lasting(2 * kPairBytes));
  const stack_t stack{reinterpret_cast<void*>((memory / kPairBytes + 1) * kPairBytes), 0, kHandlerStackBytes};
  raw_syscall(SYS_sigaltstack, &stack, nullptr);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP})
    claim_signal(signal, on_crash, SA_ONSTACK);
  claim_signal(kWatchdogSignal, on_watchdog, SA_ONSTACK | SA_RESTART);
}

}  // namespace reweave::engine
