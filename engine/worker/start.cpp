#include "engine/worker/start.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "engine/base/environment.h"
#include "engine/core/ending.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/host/invocation.h"
#include "engine/kernel/host/role.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/thread/exiting.h"
#include "engine/platform/fiber.h"
#include "engine/platform/raw_syscall.h"
#include "engine/sites/sites.h"
#include "engine/worker/batch.h"
#include "engine/worker/factory.h"
#include "engine/worker/lane_server.h"
#include "engine/worker/pickers.h"
#include "engine/worker/restart.h"
#include "engine/worker/stages.h"

namespace reweave::engine {
namespace {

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

void become_worker_for(const Body& body) {
  prepare_worker();
  if (body.setup == nullptr) return;
  reset_log();
  remove_sites();  // Nothing would mute them until the first run.
  set_up_body(body.setup, body.argument);
}

void run_body(const Body& body) {
  prepare_run();
  run_as_root(make_picker(Scope::body), body.run, body.argument);
}

}  // namespace

void serve_program_if_asked() {
  if (std::exchange(worker.is_asked, true) || (role() != Role::explored && role() != Role::debugged)) return;
  prepare_factory();
  // Handlers run in reverse, so this one comes after all the program's destructors.
  on_exit(
      [](int status, void*) {
        step_before_process_ends();
        if (current_task() != nullptr || (is_worker() && bubble().unfinished == 0)) end_program(status);
      },
      nullptr);
  if (role() == Role::explored) {
    serve_lane(serve_factory(factory_socket()), Workers::one_run_each);
  } else {
    open_lane(find_variable(environ, kDirectVariable));
  }
  prepare_worker();
  snapshot_program();
  prepare_run();
  enter_as_root(make_picker(Scope::whole_program));
}

void serve_body(int control_socket, const Body& body) {
  worker.is_asked = true;
  prepare_factory();
  const LaneFiles files = serve_factory(control_socket);
  serve_lane(files, Workers::many_runs_each);
  become_worker_for(body);
  for (;;) {
    run_body(body);
    go_to_next_run(files);
  }
}

void run_body_directly(const char* lane_path, const Body& body) {
  worker.is_asked = true;
  prepare_factory();
  open_lane(lane_path);
  become_worker_for(body);
  run_body(body);
  lane().phase = Phase::concluded;
  std::fflush(nullptr);
  exit_process(0);
}

bool is_worker() { return worker.is_serving; }

bool serves_whole_program() { return bubble().whole_program; }

}  // namespace reweave::engine
