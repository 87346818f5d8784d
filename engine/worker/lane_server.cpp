#include "engine/worker/lane_server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/host/scratch.h"
#include "engine/platform/raw_syscall.h"
#include "engine/sites/sites.h"
#include "engine/worker/batch.h"
#include "engine/worker/orphans.h"
#include "engine/worker/restart.h"
#include "engine/worker/watchdog.h"

namespace reweave::engine {
namespace {

constexpr Nanoseconds kTick = std::chrono::milliseconds(50);
constexpr std::uint64_t kAwaitedSignals = signal_bit(SIGCHLD) | signal_bit(kFactoryGoneSignal);

/// Output between these two stretches is dropped as it piles up.
constexpr long kOutputHead = 1L << 20;
constexpr long kOutputTail = 64L << 20;

void trim_output() {
  const long size = raw_syscall(SYS_lseek, STDOUT_FILENO, 0, SEEK_END);
  if (size <= kOutputHead + kOutputTail) return;
  raw_syscall(SYS_fallocate, STDOUT_FILENO, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kOutputHead,
              size - kOutputHead - kOutputTail);
}

bool supervisor_has_gone(const LaneFiles& files) {
  pollfd socket{files.socket, POLLRDHUP, 0};
  return raw_syscall(SYS_poll, &socket, 1, 0) > 0;
}

void kill_worker(pid_t process) {
  raw_syscall(SYS_kill, -process, SIGKILL);
  raw_syscall(SYS_kill, process, SIGKILL);
}

/// Returns the worker's wait status. Whatever it started goes with it.
int watch(pid_t process, const LaneFiles& files, Watchdog& watchdog) {
  int status = 0;
  for (;;) {
    const timespec tick = to_timespec(kTick);
    const long signal =
        raw_syscall(SYS_rt_sigtimedwait, &kAwaitedSignals, nullptr, &tick, sizeof kAwaitedSignals);
    if (raw_syscall(SYS_wait4, process, &status, WNOHANG, nullptr) == process) break;
    if (signal == kFactoryGoneSignal || supervisor_has_gone(files)) {
      kill_worker(process);
      raw_syscall(SYS_wait4, process, nullptr, 0, nullptr);
      end_orphans();
      end_lane();
    }
    if (auto made = StandardInput::Request::made;
        lane().input.request.compare_exchange_strong(made, StandardInput::Request::passed_on)) {
      tell_supervisor(files, LaneMessage::wants_input);
    }
    if (const int relayed = lane().signal_to_relay.exchange(0))
      raw_syscall(SYS_kill, lane().phase == Phase::native ? -process : process, relayed);
    if (signal == SIGCHLD) reap_orphans(process);
    if (!lane().order.forwards_output) trim_output();
    if ((lane().cancelled && lane().phase != Phase::idle) || !watchdog.check()) kill_worker(process);
  }
  // A step of preparation may have started a server for the test.
  if (!is_preparation()) raw_syscall(SYS_kill, -process, SIGKILL);
  end_orphans();
  return status;
}

void conclude(int status, const Watchdog& watchdog, Workers workers) {
  Outcome& outcome = lane().outcome;
  if (lane().phase == Phase::concluded && outcome.ending != Ending::completed) return;
  if (watchdog.verdict() != Ending::completed) {
    outcome.ending = watchdog.verdict();
    add_note(NoteKind::cause, describe_stall(outcome.ending));
  } else if (WIFSIGNALED(status)) {
    // The engine concludes a run that dies of its own doing, if it sees that.
    outcome.ending = lane().phase == Phase::native ? Ending::signal : Ending::killed;
    outcome.code = WTERMSIG(status);
  } else if (WEXITSTATUS(status) != 0) {
    outcome.ending = Ending::exit_status;
    outcome.code = WEXITSTATUS(status);
  } else if (workers == Workers::many_runs_each) {
    outcome.ending = Ending::failed;
    add_note(NoteKind::cause, Topic::worker_exited);
  }
}

}  // namespace

void serve_lane(const LaneFiles& files, Workers workers) {
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &kAwaitedSignals, nullptr, sizeof kAwaitedSignals);
  // If the program ignores SIGCHLD, its workers would vanish without a status.
  std::array<std::uint64_t, 4> program_action{};
  const std::array<std::uint64_t, 4> default_action{};
  raw_syscall(SYS_rt_sigaction, SIGCHLD, &default_action, &program_action, sizeof(SignalSet));

  for (await_order(files);;) {
    if (lane().order.clears_folders) remove_folders_set_aside();
    empty_scratch_folder();
    empty_output();
    lane().input.request = StandardInput::Request::none;
    reset_log();
    arm_sites();
    lane().phase = Phase::running;
    lane().start = RunStart::fresh;
    pid_t process = fork_from_snapshot();
    if (process == 0) process = _Fork();
    if (process < 0) give_up("cannot fork a worker");
    if (process == 0) break;
    Watchdog watchdog(process);
    const int status = watch(process, files, watchdog);
    if (lane().phase == Phase::handed_back) continue;
    if (lane().phase == Phase::idle && lane().cancelled && supervisor_has_gone(files)) end_lane();
    conclude(status, watchdog, workers);
    note_input_offset(files);
    const bool has_failed = lane().outcome.ending != Ending::completed && !lane().cancelled;
    if ((has_failed && lane().order.sets_folder_aside) || is_preparation()) set_scratch_folder_aside();
    if (count_run()) continue;
    tell_supervisor(files, LaneMessage::done);
    await_order(files);
  }
  raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  raw_syscall(SYS_setpgid, 0, 0);
  reset_standard_input(files.input);
  if (program_action[0] != 0)
    raw_syscall(SYS_rt_sigaction, SIGCHLD, &program_action, nullptr, sizeof(SignalSet));
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &worker.first_signal_mask, nullptr, sizeof(SignalSet));
}

}  // namespace reweave::engine
