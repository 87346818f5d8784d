#include "engine/worker/batch.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdio_ext.h>
#include <array>
#include <cerrno>
#include <cstdio>

#include "engine/core/log.h"
#include "engine/core/raw_syscall.h"

namespace reweave::engine {
namespace {

/// A worker whose bodies have leaked this much is replaced.
constexpr long kMostGrowthKibibytes = 128L * 1024;
constexpr std::uint64_t kRunsBetweenMemoryChecks = 256;

constinit int input_writer = -1;
constinit InputState input_in_place = InputState::ended;
constinit bool has_input = false;
constinit std::int64_t tasks_left = INT64_MAX;

void fill_input_pipe(int source) {
  if (input_writer >= 0) raw_syscall(SYS_close, input_writer);
  std::array<int, 2> ends{};
  if (raw_syscall(SYS_pipe2, ends.data(), 0) < 0) give_up("cannot make a pipe for standard input");
  raw_syscall(SYS_dup2, ends[0], STDIN_FILENO);
  raw_syscall(SYS_close, ends[0]);
  input_writer = move_aside(ends[1]);
  const long size = raw_syscall(SYS_lseek, source, 0, SEEK_END);
  has_input = size > 0;
  if (!has_input) return;
  if (raw_syscall(SYS_fcntl, input_writer, F_SETPIPE_SZ, size) < 0)
    give_up("a pipe cannot hold the standard input");
  for (off_t offset = 0; offset < size;) {
    if (raw_syscall(SYS_sendfile, input_writer, source, &offset, size - offset) <= 0) break;
  }
}

void prepare_input(const LaneFiles& files) {
  const InputState wanted = lane().order.input;
  const bool changed = std::exchange(input_in_place, wanted) != wanted;
  if (wanted == InputState::ended) {
    raw_syscall(SYS_dup2, files.input, STDIN_FILENO);
    raw_syscall(SYS_lseek, STDIN_FILENO, 0, SEEK_SET);
  } else if (changed || has_input) {
    fill_input_pipe(files.input);
  } else {
    raw_syscall(SYS_fcntl, STDIN_FILENO, F_SETFL, 0);
  }
}

bool has_leaked_too_much() {
  static constinit long after_first_check = 0;
  rusage usage{};
  raw_syscall(SYS_getrusage, RUSAGE_SELF, &usage);
  if (after_first_check == 0) after_first_check = usage.ru_maxrss;
  return usage.ru_maxrss - after_first_check > kMostGrowthKibibytes;
}

[[noreturn]] void hand_back() {
  lane().phase = Phase::handed_back;
  exit_process(0);
}

}  // namespace

void await_order(const LaneFiles& files) {
  char byte = 0;
  long size = -EINTR;
  while (size == -EINTR) size = raw_syscall(SYS_read, files.socket, &byte, 1);
  if (size <= 0) {
    lane().cancelled = true;
    end_lane();
  }
  begin_batch();
}

void begin_batch() {
  Lane& shared = lane();
  shared.tally = {};
  shared.hashes.size = 0;
  shared.batch_ends = false;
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
  tally.traits |= shared.outcome.traits;
  shared.hashes.push(shared.outcome.trace_hash);
  shared.phase = Phase::idle;
  if (shared.outcome.ending != Ending::completed || shared.batch_ends || shared.cancelled) return false;
  if (++shared.run_in_plan < shared.plan.runs) return true;
  if (shared.plan_index + 1 >= shared.plans.size) return false;
  shared.run_in_plan = 0;
  shared.plan = shared.plans.items[++shared.plan_index];
  return true;
}

void report_done(const LaneFiles& files) {
  raw_syscall(SYS_sendto, files.socket, "d", 1, MSG_NOSIGNAL, nullptr, 0);
}

void keep_input_open() {
  const int source = static_cast<int>(raw_syscall(SYS_dup, STDIN_FILENO));
  fill_input_pipe(source);
  raw_syscall(SYS_close, source);
}

void prepare_streams(const LaneFiles& files) {
  prepare_input(files);
  if (raw_syscall(SYS_lseek, STDOUT_FILENO, 0, SEEK_END) != 0) raw_syscall(SYS_ftruncate, STDOUT_FILENO, 0);
}

void retire_worker_after(std::int64_t tasks) { tasks_left = std::min(tasks_left, tasks); }

/// A run may take two microseconds, so there is no time for a system call between two of them. Their output
/// piles up instead; the run that confirms a failure has a worker of its own, and so only its own output.
void go_to_next_run(const LaneFiles& files) {
  const bool used_input = lane().outcome.has(trait::kReadInput);
  tasks_left -= lane().outcome.tasks;
  const bool more = count_run();
  if (more && !used_input && tasks_left > 0 && lane().tally.runs % kRunsBetweenMemoryChecks != 0) [[likely]]
    return;
  if (__fpending(stdout) != 0) std::fflush(stdout);
  if (!more) {
    report_done(files);
    await_order(files);
    if (lane().order.fresh) hand_back();
  }
  if (tasks_left <= 0 || has_leaked_too_much()) hand_back();
  prepare_streams(files);
}

}  // namespace reweave::engine
