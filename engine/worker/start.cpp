#include "engine/worker/start.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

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
#include "engine/system/wrappers.h"
#include "engine/worker/batch.h"
#include "engine/worker/crash.h"
#include "engine/worker/factory.h"
#include "engine/worker/lane_server.h"

namespace reweave::engine {
namespace {

/// Made before forking, so that most runs start no real thread. Each one makes every fork a little slower.
constexpr std::size_t kReadyFibers = 4;

constinit bool asked = false;
constinit bool has_no_lane = false;

void end_as_lane() {
  if (has_no_lane) run_hooks(Moment::lane_end);
}
REWEAVE_HOOK(run_end, end_as_lane);

void prepare_engine() {
  asked = true;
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
  if (lane().order.input == InputState::open) keep_input_open();
  list_modules();
  run_hooks(Moment::lane_start);
  has_no_lane = true;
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

/// The supervisor puts the engine first in LD_PRELOAD, or second after a sanitizer's runtime.
void remove_from_preload() {
  char* list = find_variable(environ, "LD_PRELOAD");
  if (list == nullptr) return;
  const std::string_view text = list;
  const std::size_t name = text.find("libreweave.so");
  if (name == std::string_view::npos) return;
  const std::size_t end = text.find(':', name);
  if (end == std::string_view::npos) {
    remove_variable(environ, "LD_PRELOAD");
  } else {
    std::memmove(list, list + end + 1, text.size() - end);
  }
}

}  // namespace

void clean_environment() {
  remove_from_preload();
  if (find_variable(environ, kBindVariable) != nullptr) remove_variable(environ, "LD_BIND_NOW");
  for (const char* name :
       {kControlVariable, kDirectVariable, kTestVariable, kBindVariable, kCpusVariable, kWrappedVariable})
    remove_variable(environ, name);
}

void serve_program_if_asked() {
  if (std::exchange(asked, true) || find_variable(environ, kTestVariable) != nullptr) return;
  const char* control = find_variable(environ, kControlVariable);
  const char* direct = find_variable(environ, kDirectVariable);
  if ((control == nullptr && direct == nullptr) || is_dormant()) return;
  note_wrapping();
  clean_environment();
  prepare_engine();
  // Handlers run in reverse, so this one comes after all the program's destructors.
  on_exit(
      [](int status, void*) {
        if (current_task() != nullptr || (is_worker() && bubble.unfinished == 0)) end_program(status);
      },
      nullptr);
  if (control != nullptr) {
    int socket = -1;
    std::from_chars(control, control + std::strlen(control), socket);
    serve_lane(serve_factory(socket), Workers::one_run_each);
  } else {
    open_lane(direct);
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
