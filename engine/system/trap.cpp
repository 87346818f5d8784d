#include "engine/system/trap.h"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/core/real.h"
#include "engine/core/trap.h"
#include "engine/system/call.h"
#include "engine/system/cloning.h"
#include "engine/system/cycles.h"
#include "engine/system/environment.h"
#include "engine/system/futexes.h"
#include "engine/system/kernel_signals.h"

namespace reweave::engine {
namespace {

/// The kernel's SYS_USER_DISPATCH.
constexpr int kFromDispatch = 2;

struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t size = 0;

  [[nodiscard]] bool holds(Code code) const { return reinterpret_cast<std::uintptr_t>(code) - begin < size; }
};

constinit Range engine_code;
constinit Range glibc_code;
constinit bool available = false;

Range module_around(void* address) {
  dl_find_object module{};
  _dl_find_object(address, &module);
  const auto begin = reinterpret_cast<std::uintptr_t>(module.dlfo_map_start);
  return {begin, reinterpret_cast<std::uintptr_t>(module.dlfo_map_end) - begin};
}

/// glibc lets a thread be cancelled anywhere for the length of each call that is a cancellation point.
bool is_at_cancellation_point() {
  int before = PTHREAD_CANCEL_DEFERRED;
  REAL(pthread_setcanceltype)(PTHREAD_CANCEL_DEFERRED, &before);
  REAL(pthread_setcanceltype)(before, nullptr);
  return before == PTHREAD_CANCEL_ASYNCHRONOUS;
}

long serve(Task& task, long number, const CallWords& words, Code code) {
  // glibc ends every one-time initialisation with a wake-up, and only a process's first run makes those.
  if (number == SYS_futex && glibc_code.holds(code) && is_idle_wake(words))
    return pass_to_kernel(number, words);
  return dispatch({task, number, words, code, number != SYS_futex && is_at_cancellation_point()});
}

void on_trap(int signal, siginfo_t* info, void* data) {
  auto& context = *static_cast<ucontext_t*>(data);
  greg_t* registers = context.uc_mcontext.gregs;
  Task* task = current_task();
  const int saved_errno = errno;
  const long number = registers[REG_RAX];
  const CallWords words{registers[REG_RDI], registers[REG_RSI], registers[REG_RDX],
                        registers[REG_R10], registers[REG_R8],  registers[REG_R9]};
  if (info->si_code != kFromDispatch) {
    if (task == nullptr || !read_cycle_counter(*task, context)) forward_or_die(signal, info, context);
  } else if (number == SYS_rt_sigreturn) {
    registers[REG_RIP] = reinterpret_cast<greg_t>(return_from_signal);
  } else if (makes_process_or_thread(number)) {
    registers[REG_RAX] = clone_from_trap(task, number, words, context);
  } else if (task != nullptr) {
    registers[REG_RAX] = serve(*task, number, words, reinterpret_cast<Code>(registers[REG_RIP]));
  } else if (number == SYS_rt_sigprocmask) {
    registers[REG_RAX] = change_mask(mask_in(context), words);
    mask_in(context) &= ~signal_bit(SIGSYS);
  } else {
    registers[REG_RAX] = pass_to_kernel(number, words);
  }
  mask_in(context) |= held_kernel_signals();
  errno = saved_errno;
}

long set_dispatch(int mode) {
  if (mode == PR_SYS_DISPATCH_OFF) return raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, mode, 0, 0, 0);
  return raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, mode, engine_code.begin, engine_code.size,
                     &traps_system_calls);
}

/// Valgrind makes every system call from its own code.
bool is_unwanted() {
  const char* preloaded = find_variable(environ, "LD_PRELOAD");
  return find_variable(environ, "REWEAVE_NO_TRAPS") != nullptr ||
         (preloaded != nullptr && std::strstr(preloaded, "/vgpreload_") != nullptr);
}

void prepare_traps() {
  engine_code = module_around(reinterpret_cast<void*>(on_trap));
  glibc_code = module_around(reinterpret_cast<void*>(REAL(pthread_setcanceltype)));
  is_at_cancellation_point();  // Looks the function up once, rather than in each worker.
  available = !is_unwanted() && set_dispatch(PR_SYS_DISPATCH_ON) == 0;
  if (!available) return;
  set_dispatch(PR_SYS_DISPATCH_OFF);
  claim_signal(SIGSYS, on_trap, 0);
  keep_traps_deliverable();
}
REWEAVE_HOOK(factory_start, prepare_traps);

/// A fork does not inherit it.
void enable_traps() {
  if (available) set_dispatch(PR_SYS_DISPATCH_ON);
}
REWEAVE_HOOK(worker_start, enable_traps);

void start_trapping() { traps_system_calls = true; }
REWEAVE_HOOK(run_start, start_trapping);

void stop_trapping() {
  traps_system_calls = false;
  if (available) return;
  add_note(
      NoteKind::remark,
      "System calls could not be trapped (that needs Linux 5.11), so every descriptor counted as external, "
      "and signals, child processes and raw system calls were not controlled.");
}
REWEAVE_HOOK(run_end, stop_trapping);

}  // namespace

bool can_trap() { return available; }

void trap_on_return() {
  // The signal stays pending until the return from this handler restores the mask.
  const SignalSet trap = signal_bit(SIGSYS);
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &trap, nullptr, sizeof trap);
  raw_syscall(SYS_tkill, raw_syscall(SYS_gettid), SIGSYS);
}

}  // namespace reweave::engine
