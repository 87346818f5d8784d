#include "engine/kernel/dispatch/trap.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include <gnu/libc-version.h>
#include <sys/random.h>
#include "engine/base/environment.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/dispatch/cloning.h"
#include "engine/kernel/host/call.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/process/leak_check.h"
#include "engine/kernel/thread/futexes.h"
#include "engine/kernel/time/cycles.h"
#include "engine/platform/glibc.h"
#include "engine/platform/real.h"
#include "engine/platform/signal_context.h"
#include "engine/platform/trap_selector.h"
#include "engine/sites/sites.h"

namespace reweave::engine {
namespace {

/// The kernel's SYS_USER_DISPATCH.
constexpr int kFromDispatch = 2;

struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t size = 0;

  [[nodiscard]] bool holds(Code code) const { return reinterpret_cast<std::uintptr_t>(code) - begin < size; }
};

}  // namespace

struct TrapRanges {
  Range engine_code;
  Range glibc_code;
  Range loader_code;
};

namespace {

TrapRanges& trap_ranges() { return *worker.trap_ranges; }

Range module_around(void* address) {
  dl_find_object module{};
  _dl_find_object(address, &module);
  const auto begin = reinterpret_cast<std::uintptr_t>(module.dlfo_map_start);
  return {begin, reinterpret_cast<std::uintptr_t>(module.dlfo_map_end) - begin};
}

long serve(Task& task, long number, const CallWords& words, Code code) {
  // glibc ends every one-time initialisation with a wake-up, and only a process's first run makes those.
  if (number == SYS_futex && trap_ranges().glibc_code.holds(code) && is_idle_wake(words))
    return pass_to_kernel(number, words);
  // Only mkstemp and its like draw so. Seeded names would be the same in parallel runs, and meet each other's
  // files.
  if (number == SYS_getrandom && trap_ranges().glibc_code.holds(code) &&
      static_cast<unsigned>(words[2]) == GRND_NONBLOCK)
    return pass_to_kernel(number, words);
  // The loader seals a library's tables after it has listed the library, and before it runs its constructors.
  if (trap_ranges().loader_code.holds(code)) {
    if (number == SYS_mprotect) arm_new_modules();
    if (number == SYS_munmap) forget_code(words[0], words[1]);
  }
  const bool may_cancel =
      number != SYS_futex && is_at_cancellation_point(worker.glibc, reinterpret_cast<std::uintptr_t>(code));
  return dispatch({task, number, words, code, may_cancel});
}

void on_trap(int signal, siginfo_t* info, void* data) {
  auto& context = *static_cast<ucontext_t*>(data);
  Task* task = current_task();
  const int saved_errno = errno;
  const long number = system_call_number(context);
  const CallWords words = system_call_arguments(context);
  if (info->si_code != kFromDispatch) {
    if (task == nullptr || !read_cycle_counter(*task, context)) forward_or_die(signal, info, context);
  } else if (number == SYS_rt_sigreturn) {
    repeat_signal_return(context);
  } else if (makes_process_or_thread(number)) {
    set_system_call_result(context, clone_from_trap(task, number, words, context));
  } else if (task != nullptr) {
    set_system_call_result(context,
                           serve(*task, number, words, reinterpret_cast<Code>(instruction_pointer(context))));
  } else if (const std::optional<long> result = serve_during_leak_check(number, words)) {
    set_system_call_result(context, *result);
  } else if (number == SYS_rt_sigprocmask) {
    set_system_call_result(context, change_mask(mask_in(context), words));
    mask_in(context) &= ~signal_bit(SIGSYS);
  } else {
    set_system_call_result(context, pass_to_kernel(number, words));
  }
  mask_in(context) |= held_kernel_signals();
  errno = saved_errno;
}

long set_dispatch(int mode) {
  if (mode == PR_SYS_DISPATCH_OFF) return raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, mode, 0, 0, 0);
  return raw_syscall(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, mode, trap_ranges().engine_code.begin,
                     trap_ranges().engine_code.size, &traps_system_calls);
}

/// Valgrind makes every system call from its own code.
bool is_unwanted() {
  const char* preloaded = find_variable(environ, "LD_PRELOAD");
  return find_variable(environ, "REWEAVE_NO_TRAPS") != nullptr ||
         (preloaded != nullptr && std::strstr(preloaded, "/vgpreload_") != nullptr);
}

}  // namespace

void prepare_traps() {
  trap_ranges().engine_code = module_around(reinterpret_cast<void*>(on_trap));
  // No sanitizer has its own version of this function.
  trap_ranges().glibc_code = module_around(reinterpret_cast<void*>(REAL(gnu_get_libc_version)));
  trap_ranges().loader_code = module_around(reinterpret_cast<void*>(_r_debug.r_brk));
  worker.can_trap = !is_unwanted() && set_dispatch(PR_SYS_DISPATCH_ON) == 0;
  if (!worker.can_trap) return;
  set_dispatch(PR_SYS_DISPATCH_OFF);
  claim_signal(SIGSYS, on_trap, 0);
  keep_traps_deliverable();
}

/// A fork does not inherit it.
void enable_traps() {
  if (worker.can_trap) set_dispatch(PR_SYS_DISPATCH_ON);
}

void start_trapping() { traps_system_calls = true; }

void stop_trapping() {
  traps_system_calls = false;
  if (worker.can_trap) return;
  add_note(NoteKind::remark, Topic::no_traps);
}

}  // namespace reweave::engine
