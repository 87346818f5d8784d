// Interposes the start and the end of a program.
#include <alloca.h>
#include <unistd.h>

#include <cstdlib>

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/interpose/thread.h"
#include "engine/kernel/host/invocation.h"
#include "engine/kernel/host/layout.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/thread/exiting.h"
#include "engine/platform/fiber.h"
#include "engine/platform/processor.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/real.h"
#include "engine/worker/start.h"

using namespace reweave;
using namespace reweave::engine;

namespace {

using Main = int (*)(int, char**, char**);
struct MainCall {
  Main function;
  int count;
  char** arguments;
  int status;
};

/// glibc passes nothing of its caller's on to `main`.
constinit MainCall main_call{};

/// Larger than most environments, which lie above the stack and would otherwise shift every address on it.
constexpr std::uintptr_t kStackAlignment = std::uintptr_t{1} << 18;

void announce_exit(int status, Code code) {
  Task* task = current_task();
  if (task == nullptr) return;
  perform(*task, {Op::exit, nullptr, code});
  begin_exit(*task, status);
  if ((status & 0xff) != 0) {
    note_cause_of_end(Message(Topic::exit_status, status & 0xff), {.task = task->id, .stack = task->stack});
  }
}

int run_main(int count, char** arguments, char** /*environment*/) {
  Task* task = current_task();
  if (task == nullptr) return main_call.function(count, arguments, environ);  // A constructor has forked.
  main_call = {main_call.function, count, arguments, 0};
  if (run_until_exit(*task, [](Task&) {
        main_call.status = main_call.function(main_call.count, main_call.arguments, environ);
      })) {
    announce_exit(main_call.status, reinterpret_cast<const char*>(main_call.function) + 1);
  } else if (!is_worker()) {
    end_thread_in_child(fiber_task());
  } else if (current_task() != nullptr) {
    finish_task(fiber_task());  // After pthread_exit, the program ends with its last thread.
  }
  return main_call.status;
}

}  // namespace

REWEAVE_INTERPOSER int __libc_start_main(Main main, int count, char** arguments, void (*init)(),
                                         void (*fini)(), void (*loader_fini)(), void* stack_end) {
  note_constructors_done();
  serve_program_if_asked();
  if (current_task() == nullptr) {
    return REAL(__libc_start_main)(main, count, arguments, init, fini, loader_fini, stack_end);
  }
  if (worker.arguments != nullptr) arguments = worker.arguments;
  main_call.function = main;
  const std::size_t shift = main_stack_gap();
  host_fiber().stack_high -= shift;  // The search tells places apart by their depth below it.
  current_task()->stack_top = host_fiber().stack_high;
  void* gap = alloca(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) % kStackAlignment + shift);
  const int status = REAL(__libc_start_main)(run_main, count, arguments, init, fini, loader_fini, stack_end);
  keep_alive(gap);
  return status;
}

REWEAVE_INTERPOSER void exit(int status) noexcept {
  announce_exit(status, REWEAVE_CALLER);
  if (current_task() != nullptr && !serves_whole_program()) end_program(status);
  REAL(exit)(status);
  __builtin_unreachable();
}

REWEAVE_INTERPOSER void _exit(int status) {
  if (is_worker() && current_task() != nullptr) {
    announce_exit(status, REWEAVE_CALLER);
    end_program(status);
  }
  exit_process(status);
}

REWEAVE_INTERPOSER void _Exit(int status) noexcept { _exit(status); }
