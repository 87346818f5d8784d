#include "engine/worker/start.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>
#include <sys/personality.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "engine/core/bubble.h"
#include "engine/core/ending.h"
#include "engine/core/hooks.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/raw_syscall.h"
#include "engine/fiber/fiber.h"
#include "engine/strategy/strategies.h"
#include "engine/system/environment.h"
#include "engine/worker/batch.h"
#include "engine/worker/crash.h"
#include "engine/worker/factory.h"
#include "engine/worker/lane_server.h"
#include "engine/protocol/call.h"
#include "engine/system/captured_output.h"
#include "engine/system/invocation.h"
#include "engine/system/role.h"
#include "engine/system/scratch.h"
#include "engine/system/standard_input.h"

namespace reweave::engine {
namespace {

/// Made before forking, so that most runs start no real thread. Each one makes every fork a little slower.
constexpr std::size_t kReadyFibers = 4;

constinit bool asked = false;
constinit bool addresses_are_random = false;

/// As in a container whose seccomp profile refuses `personality`.
void note_random_addresses() {
  if (addresses_are_random) add_trait(trait::kRandomAddresses);
}
REWEAVE_HOOK(run_start, note_random_addresses);

void prepare_engine() {
  asked = true;
  // A test that forks its own factory was not started by the supervisor, and may have any layout.
  addresses_are_random = find_variable(environ, kCommandVariable) != nullptr && find_variable(environ, kCallsVariable) == nullptr &&
                         (raw_syscall(SYS_personality, 0xffffffff) & ADDR_NO_RANDOMIZE) == 0;
  std::fflush(nullptr);
  const rlimit no_cores{};
  setrlimit(RLIMIT_CORE, &no_cores);
  if (!map_arena()) give_up("cannot map the engine's memory; is the address space limited (ulimit -v)?");
  run_hooks(Moment::factory_start);
  if (const char* problem = start_fibers()) give_up(problem);
  std::array<Fiber*, kReadyFibers> fibers{};
  for (Fiber*& fiber : fibers) fiber = make_fiber(0);
  for (Fiber* fiber : fibers) {
    if (fiber != nullptr) recycle_fiber(*fiber);
  }
  pthread_atfork(nullptr, nullptr, leave_bubble_in_child);
  catch_crashes();
}

void open_lane(const char* path) {
  const long memory = raw_syscall(SYS_open, path, O_RDWR | O_CLOEXEC);
  if (memory < 0) give_up("cannot open the supervisor's shared memory");
  map_lane(static_cast<int>(memory));
  raw_syscall(SYS_close, memory);
  list_modules();
  capture_and_mirror_output();
  borrow_scratch_folder();
  copy_invocation();
  reset_standard_input(STDIN_FILENO);
  begin_batch();
}

void become_worker() {
  process_is_worker = true;
  run_hooks(Moment::worker_start);
}

void become_worker_for(const Body& body) {
  become_worker();
  if (body.setup == nullptr) return;
  reset_log();
  body.setup(body.argument);
}

void run_body(const Body& body) {
  begin_run();
  run_as_root(make_picker(Scope::body), body.run, body.argument);
}

}  // namespace

void serve_program_if_asked() {
  if (std::exchange(asked, true) || (role() != Role::explored && role() != Role::debugged)) return;
  prepare_engine();
  // Handlers run in reverse, so this one comes after all the program's destructors.
  on_exit(
      [](int status, void*) {
        if (current_task() != nullptr || (is_worker() && bubble.unfinished == 0)) end_program(status);
      },
      nullptr);
  if (role() == Role::explored) {
    serve_lane(serve_factory(factory_socket()), Workers::one_run_each);
  } else {
    open_lane(find_variable(environ, kDirectVariable));
  }
  become_worker();
  begin_run();
  enter_as_root(make_picker(Scope::whole_program));
}

void serve_body(int control_socket, const Body& body) {
  prepare_engine();
  const LaneFiles files = serve_factory(control_socket);
  serve_lane(files, Workers::many_runs_each);
  become_worker_for(body);
  for (;;) {
    run_body(body);
    go_to_next_run(files);
  }
}

void run_body_directly(const char* lane_path, const Body& body) {
  prepare_engine();
  open_lane(lane_path);
  become_worker_for(body);
  run_body(body);
  lane().phase = Phase::concluded;
  std::fflush(nullptr);
  exit_process(0);
}

bool is_worker() { return process_is_worker; }

bool serves_whole_program() { return bubble.whole_program; }

}  // namespace reweave::engine
