#include "engine/worker/stages.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "engine/base/environment.h"
#include "engine/core/ending.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/dispatch/trap.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/host/influences.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/layout.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/host/role.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/net/gateway.h"
#include "engine/kernel/net/socket.h"
#include "engine/kernel/net/tcp_sharing.h"
#include "engine/kernel/net/udp_calls.h"
#include "engine/kernel/process/children.h"
#include "engine/kernel/process/executing.h"
#include "engine/kernel/process/exiting.h"
#include "engine/kernel/process/killing.h"
#include "engine/kernel/process/leak_check.h"
#include "engine/kernel/process/run_memory.h"
#include "engine/kernel/process/wrappers.h"
#include "engine/kernel/signal/signals.h"
#include "engine/kernel/thread/exiting.h"
#include "engine/kernel/time/cycles.h"
#include "engine/memory/detector.h"
#include "engine/memory/hooks/modules.h"
#include "engine/memory/sanitizers.h"
#include "engine/platform/fiber.h"
#include "engine/platform/glibc_checks.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/thread_lookups.h"
#include "engine/platform/unwinder.h"
#include "engine/platform/zydis.h"
#include "engine/protocol/explore_call.h"
#include "engine/protocol/offer.h"
#include "engine/sites/sites.h"
#include "engine/spin/locked_polling.h"
#include "engine/worker/batch.h"
#include "engine/worker/coroutines.h"
#include "engine/worker/crash.h"
#include "engine/worker/factory.h"
#include "engine/worker/pickers.h"

namespace reweave::engine {
namespace {

/// A sanitizer's fibers are used once each, and the kernel allows a process only so many mappings.
constexpr std::int64_t kSanitizedTasksPerWorker = 1024;

/// Made before forking, so that most runs start no real thread. Each one makes every fork a little slower.
constexpr std::size_t kReadyFibers = 16;

/// The trace can still be written. Not called if the worker is killed.
void end_run_of_parts() {
  stop_trapping();
  finish_sites();
  note_last_input_position();
  close_all_gateways();
  if (lane().outcome.ending == Ending::completed) leave_sockets_to_later_runs();
  stop_mirroring();
  // The last of a program's exit comes after this, and ends in a restore.
  if (system_call_watcher != nullptr && bubble().whole_program) start_trapping();
  if (lane().outcome.ending == Ending::completed) return remark_on_children();
  explain_unsent_signals();
  explain_missing_gateways();
  explain_private_listeners();
  explain_dropped_datagrams();
  explain_exit_in_progress();
  explain_signal_waits();
  name_influences();
  note_suspended_coroutines();
  if (worker.has_outside_threads && !bubble().whole_program && lane().outcome.ending == Ending::deadlock)
    add_note(NoteKind::advice, Topic::outside_cannot_wake);
}

/// In a forked child that runs natively. It has left the bubble, and must hold nothing of the engine's open.
void release_parts_in_child() {
  remove_sites();
  unshare_run();
  release_claimed_signals();
  close_all_gateways();
  close_input_writer();
  close_wrapper_files();
}

/// A child that is part of the run has a task of its own by the time that glibc calls this.
void after_fork_in_child() {
  if (current_task() == nullptr || !worker.can_trap) leave_bubble_in_child();
}

void prepare_forked_child() {
  enable_traps();
  unmute_sites();
}

void end_own_child(int how, int status) {
  finish_sites();
  exit_child(how, status);
}

void map_arena() {
  if (raw_syscall(SYS_mmap, kArenaAddress, kArenaBytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) < 0) {
    give_up("cannot map the engine's memory; is the address space limited (ulimit -v)?");
  }
  start_arena([] { refuse(Topic::arena_full); });
  make_run_state();  // A crash in a test's set-up lists a stack.
}

std::optional<Text> check_platform() {
  std::optional<Text> problem = check_glibc_layouts(worker.glibc);
  if (!problem) problem = start_fibers();
  if (!problem && worker.can_trap) problem = check_glibc_calls(worker.glibc);
  return problem;
}

void stock_fibers() {
  if (role() == Role::child) return;  // It is not forked for each run.
  std::array<Fiber*, kReadyFibers> fibers{};
  for (Fiber*& fiber : fibers) fiber = make_fiber(0);
  for (Fiber* fiber : fibers) {
    if (fiber != nullptr) recycle_fiber(*fiber);
  }
}

/// As in a container whose seccomp profile refuses `personality`. A test that forks its own factory may
/// have any layout.
bool has_random_addresses() {
  return find_variable(environ, kCommandVariable) != nullptr &&
         find_variable(environ, kCallsVariable) == nullptr &&
         (raw_syscall(SYS_personality, 0xffffffff) & ADDR_NO_RANDOMIZE) == 0;
}

}  // namespace

std::optional<Text> prepare_factory() {
  std::fflush(nullptr);
  const rlimit no_cores{};
  setrlimit(RLIMIT_CORE, &no_cores);
  worker.on_run_end = end_run_of_parts;
  worker.on_fork = release_parts_in_child;
  worker.check_busy_task = check_for_locked_polling;
  worker.on_birth = prepare_forked_child;
  worker.on_child_end = end_own_child;
  worker.on_failed_load = note_failed_load;
  worker.has_random_addresses = has_random_addresses();
  bind_zydis();
  prepare_unwinder();
  map_arena();
  note_first_signal_mask();
  prepare_traps();
  memory::prepare_detector();
  memory::scan_modules();
  redirect_thread_lookups();
  memory::meet_sanitizers();
  prepare_leak_checks();
  if (has_sanitized_fibers()) retire_worker_after(kSanitizedTasksPerWorker);
  if (std::optional<Text> problem = check_platform()) return problem;
  stock_fibers();
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  catch_crashes();
  return std::nullopt;
}

void prepare_worker() {
  worker.is_serving = true;
  enable_traps();
}

void prepare_snapshot() {
  trap_cycle_counter();
  memory::prepare_detector();
  memory::start_detector();
  arm_sites();
}

void prepare_run() {
  adopt_plan();
  begin_run();
  lane().tally.seen_early = lane().tally.seen_early | seen_by_constructors();
  shift_layout();
  if (worker.has_random_addresses) add_trait(trait::kRandomAddresses);
  renew_scratch_folder_if_touched();
  if (settings().has_peers) note_peers();
  start_dating_files();
  trap_cycle_counter();
  memory::prepare_detector();  // A test's set-up may have loaded the first module with hooks.
  memory::start_detector();
  start_sites();
  start_trapping();
}

void prepare_executed_program() {
  take_over_process();
  shift_layout();
  trap_cycle_counter();
  memory::start_detector();
  start_sites();
  start_trapping();
}

}  // namespace reweave::engine
