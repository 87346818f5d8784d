#include "engine/worker/batch.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdio_ext.h>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/platform/raw_syscall.h"
#include "engine/worker/restart.h"

namespace reweave::engine {
namespace {

/// A worker whose bodies have leaked this much is replaced.
constexpr long kMostGrowthKibibytes = 128L * 1024;
constexpr std::uint64_t kRunsBetweenMemoryChecks = 256;

bool has_leaked_too_much() {
  rusage usage{};
  raw_syscall(SYS_getrusage, RUSAGE_SELF, &usage);
  if (worker.first_peak_kibibytes == 0) worker.first_peak_kibibytes = usage.ru_maxrss;
  return usage.ru_maxrss - worker.first_peak_kibibytes > kMostGrowthKibibytes;
}

bool may_share_statics(bool is_restorable) {
  const std::uint64_t most = lane().order.shared_steps;
  return most != 0 && worker.tasks_left > 0 && (worker.steps_on_statics < most || !is_restorable);
}

}  // namespace

void await_order(const LaneFiles& files) {
  char byte = 0;
  long size = -EINTR;
  while (size == -EINTR) size = raw_syscall(SYS_read, files.socket, &byte, 1);
  if (size <= 0) {
    lane().cancelled = true;
    if (worker.is_serving) exit_process(0);  // Its lane knows which folders there are.
    end_lane();
  }
  begin_batch();
}

void begin_batch() {
  Lane& shared = lane();
  shared.tally = {};
  ++shared.heartbeat;  // Or the watchdog could take the same point of two batches for one stalled run.
  shared.hashes.size = 0;
  shared.batch_ends = false;
  shared.folder_set_aside[0] = '\0';
  shared.plan_index = 0;
  shared.run_in_plan = 0;
  shared.plan = shared.plans.items[0];
}

bool count_run() {
  Lane& shared = lane();
  Tally& tally = shared.tally;
  ++tally.runs;
  tally.steps += shared.outcome.steps;
  tally.most_choices = std::max(tally.most_choices, shared.choices);
  tally.most_tasks = std::max(tally.most_tasks, shared.outcome.tasks);
  tally.restored += shared.start == RunStart::restored ? 1 : 0;
  tally.traits |= shared.outcome.traits;
  shared.hashes.push(shared.outcome.trace_hash);
  shared.phase = Phase::idle;
  if (shared.outcome.ending != Ending::completed || shared.batch_ends || shared.cancelled || shared.last_run)
    return false;
  if (++shared.run_in_plan < shared.plan.runs) return true;
  if (shared.plan_index + 1 >= shared.plans.size) return false;
  shared.run_in_plan = 0;
  shared.plan = shared.plans.items[++shared.plan_index];
  return true;
}

void tell_supervisor(const LaneFiles& files, LaneMessage message) {
  raw_syscall(SYS_sendto, files.socket, &message, 1, MSG_NOSIGNAL, nullptr, 0);
}

void empty_output() {
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (raw_syscall(SYS_lseek, fd, 0, SEEK_END) != 0) raw_syscall(SYS_ftruncate, fd, 0);
  }
}

void retire_worker_after(std::int64_t tasks) { worker.tasks_left = std::min(worker.tasks_left, tasks); }

void note_input_offset(const LaneFiles& files) {
  StandardInput& input = lane().input;
  input.offset = input.is_pipe ? input.read
                               : static_cast<std::uint64_t>(raw_syscall(SYS_lseek, files.input, 0, SEEK_CUR));
  input.read = std::max(input.read, input.offset);
}

void hand_back() {
  lane().phase = Phase::handed_back;
  exit_process(0);
}

void finish_order(const LaneFiles& files) {
  // The lane kills a worker that is not idle once its batch is cancelled, and then answers for it. With the
  // fence, a worker that the lane may be about to kill always sees that here, and so only one of them
  // answers.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (lane().cancelled) exit_process(1);
  tell_supervisor(files, LaneMessage::done);
  await_order(files);
  if (lane().order.fresh) hand_back();
}

/// A run may take two microseconds, so there is no time for a system call between two that share statics.
/// Their output piles up instead; the run that confirms a failure has a worker of its own, and so only its
/// own output.
void go_to_next_run(const LaneFiles& files) {
  const bool used_input = lane().outcome.has(trait::kReadInput);
  worker.tasks_left -= lane().outcome.tasks;
  worker.steps_on_statics += lane().outcome.steps;
  const bool is_restorable = can_restore();
  if (!count_run()) {
    if (__fpending(stdout) != 0) std::fflush(stdout);
    finish_order(files);
    restart();
  }
  if (!may_share_statics(is_restorable)) restart();
  lane().start = RunStart::shared;
  if (used_input) reset_standard_input(files.input);
  if (lane().tally.runs % kRunsBetweenMemoryChecks != 0 || is_restorable) [[likely]]
    return;
  if (has_leaked_too_much()) hand_back();
  if (__fpending(stdout) != 0) std::fflush(stdout);
  empty_output();
}

}  // namespace reweave::engine
