#include "engine/worker/lane_server.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "engine/core/log.h"
#include "engine/core/raw_syscall.h"
#include "engine/worker/batch.h"
#include "engine/worker/watchdog.h"

namespace reweave::engine {
namespace {

constexpr Nanoseconds kTick = std::chrono::milliseconds(50);
constexpr std::uint64_t kAwaitedSignals = (1ULL << (SIGCHLD - 1)) | (1ULL << (SIGTERM - 1));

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

void kill_worker(pid_t worker) {
  raw_syscall(SYS_kill, -worker, SIGKILL);
  raw_syscall(SYS_kill, worker, SIGKILL);
}

/// Returns the worker's wait status. Whatever it started goes with it.
int watch(pid_t worker, const LaneFiles& files, Watchdog& watchdog) {
  int status = 0;
  for (;;) {
    const timespec tick = to_timespec(kTick);
    const long signal =
        raw_syscall(SYS_rt_sigtimedwait, &kAwaitedSignals, nullptr, &tick, sizeof kAwaitedSignals);
    if (raw_syscall(SYS_wait4, worker, &status, WNOHANG, nullptr) == worker) break;
    if (signal == SIGTERM || supervisor_has_gone(files)) {
      kill_worker(worker);
      raw_syscall(SYS_wait4, worker, nullptr, 0, nullptr);
      end_lane();
    }
    trim_output();
    if ((lane().cancelled && lane().phase != Phase::idle) || !watchdog.check()) kill_worker(worker);
  }
  raw_syscall(SYS_kill, -worker, SIGKILL);
  return status;
}

void conclude(int status, const Watchdog& watchdog, Workers workers) {
  Outcome& outcome = lane().outcome;
  if (lane().phase == Phase::concluded && outcome.ending != Ending::completed) return;
  if (watchdog.verdict() != Ending::completed) {
    outcome.ending = watchdog.verdict();
    add_note(NoteKind::cause, describe_stall(outcome.ending));
  } else if (WIFSIGNALED(status)) {
    outcome.ending = Ending::signal;
    outcome.code = WTERMSIG(status);
  } else if (WEXITSTATUS(status) != 0) {
    outcome.ending = Ending::exit_status;
    outcome.code = WEXITSTATUS(status);
  } else if (workers == Workers::many_runs_each) {
    outcome.ending = Ending::failed;
    add_note(NoteKind::cause, "the worker exited in the middle of the test");
  }
}

}  // namespace

void serve_lane(const LaneFiles& files, Workers workers) {
  std::uint64_t program_mask = 0;
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &kAwaitedSignals, &program_mask, sizeof program_mask);
  // If the program ignores SIGCHLD, its workers would vanish without a status.
  std::array<std::uint64_t, 4> program_action{};
  const std::array<std::uint64_t, 4> default_action{};
  raw_syscall(SYS_rt_sigaction, SIGCHLD, &default_action, &program_action, sizeof program_mask);

  for (await_order(files);;) {
    prepare_streams(files);
    reset_log();
    lane().phase = Phase::running;
    const pid_t worker = _Fork();
    if (worker < 0) give_up("cannot fork a worker");
    if (worker == 0) break;
    Watchdog watchdog(worker);
    const int status = watch(worker, files, watchdog);
    if (lane().phase == Phase::handed_back) continue;
    if (lane().phase == Phase::idle && lane().cancelled && supervisor_has_gone(files)) end_lane();
    conclude(status, watchdog, workers);
    if (count_run()) continue;
    report_done(files);
    await_order(files);
  }
  raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  raw_syscall(SYS_setpgid, 0, 0);
  if (program_action[0] != 0)
    raw_syscall(SYS_rt_sigaction, SIGCHLD, &program_action, nullptr, sizeof program_mask);
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &program_mask, nullptr, sizeof program_mask);
}

}  // namespace reweave::engine
