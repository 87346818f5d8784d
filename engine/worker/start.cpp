#include "engine/worker/start.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <poll.h>
#include <csignal>
#include "engine/base/environment.h"
#include "engine/core/descendants.h"
#include "engine/core/ending.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/host/invocation.h"
#include "engine/kernel/host/role.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/process/executing.h"
#include "engine/kernel/process/run_memory.h"
#include "engine/kernel/thread/exiting.h"
#include "engine/platform/fiber.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/stream_locks.h"
#include "engine/sites/sites.h"
#include "engine/worker/batch.h"
#include "engine/worker/factory.h"
#include "engine/worker/lane_server.h"
#include "engine/worker/pickers.h"
#include "engine/worker/restart.h"
#include "engine/worker/stages.h"

namespace reweave::engine {
namespace {

/// A debugger that has followed a child leaves the first process running, even when it starts the run again.
void replace_earlier_replay() {
  raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  const auto own = static_cast<pid_t>(raw_syscall(SYS_getpid));
  const pid_t earlier = std::exchange(lane().debugged_process, own);
  if (earlier <= 0 || earlier == own) return;
  const long file = raw_syscall(SYS_pidfd_open, earlier, 0);
  if (real_parent_of(earlier) == raw_syscall(SYS_getppid) &&
      raw_syscall(SYS_pidfd_send_signal, file, SIGKILL, nullptr, 0) == 0) {
    pollfd ended{static_cast<int>(file), POLLIN, 0};
    raw_syscall(SYS_poll, &ended, 1, -1);
  }
  raw_syscall(SYS_close, file);
}

void open_lane(const char* path) {
  const long memory = raw_syscall(SYS_open, path, O_RDWR | O_CLOEXEC);
  if (memory < 0) give_up("cannot open the supervisor's shared memory");
  map_lane(static_cast<int>(memory));
  raw_syscall(SYS_close, memory);
  replace_earlier_replay();
  note_lane_path(path);
  list_modules();
  capture_and_mirror_output();
  borrow_scratch_folder();
  copy_invocation();
  reset_standard_input(STDIN_FILENO);
  begin_batch();
}

void join_parents_run(const std::optional<Text>& problem) {
  const int lane_file = lane_file_from_parent();
  map_lane(lane_file);
  map_shared_run(lane_file);
  raw_syscall(SYS_close, lane_file);
  copy_invocation();
  prepare_worker();
  prepare_executed_program();
  if (problem) refuse(*problem);
  finish_executing();
}

void end_after_exit_handlers(int status, void* /*data*/) {
  // This is what `exit` does next. It may wait for a stream's lock, so the holder must still be able to run.
  if (is_first_process() && current_task() != nullptr && is_any_stream_locked()) fcloseall();
  step_before_process_ends();
  // A child ends with the system call, once glibc has flushed its streams.
  if (!is_first_process()) return;
  if (current_task() == nullptr && (!is_worker() || bubble().unfinished != 0)) return;
  end_program(status);
  if (!worker.has_outside_threads && is_any_stream_locked()) reset_stream_locks();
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
  if (std::exchange(worker.is_asked, true) || role() == Role::none || role() == Role::native) return;
  const std::optional<Text> problem = prepare_factory();
  if (problem && role() != Role::child) refuse_to_serve(factory_socket(), *problem);
  // Handlers run in reverse, so this one comes after all the program's destructors.
  on_exit(end_after_exit_handlers, nullptr);
  if (role() == Role::child) return join_parents_run(problem);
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
  if (const std::optional<Text> problem = prepare_factory()) refuse_to_serve(control_socket, *problem);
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
  if (const std::optional<Text> problem = prepare_factory()) give_up(*problem);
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
