// The keeper may write to no memory but its stack and the exchange, so it calls nothing in glibc.
#include "engine/snapshot/keeper.h"

#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>

#include "engine/platform/raw_syscall.h"
#include "engine/snapshot/area.h"

namespace reweave::engine::snapshot {
namespace {

struct Exchange {
  KeptPages kept;
  std::array<std::uintptr_t, kPagesPerRequest> addresses;
  std::size_t count;  ///< Of `addresses`. With none, the request is for a worker.
  pid_t keeper;
  pid_t new_worker;
  /// A request is open while these differ. Both are futexes.
  std::atomic<std::uint32_t> asked;
  std::atomic<std::uint32_t> answered;
};

Exchange& exchange() { return in_area<Exchange>(Area::exchange); }

/// The kernel stores the ID at once, so the lane knows of the process even if its maker is killed.
long fork_sibling(pid_t& id) {
  return raw_syscall(SYS_clone, CLONE_PARENT | CLONE_PARENT_SETTID | SIGCHLD, nullptr, &id, nullptr, 0);
}

/// The lane ends a worker's whole process group after it, so each sibling has its own.
void attach_to_lane(long lane_process) {
  raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  raw_syscall(SYS_setpgid, 0, 0);
  if (raw_syscall(SYS_getppid) != lane_process) exit_process(0);
}

void copy_out_pages() {
  Exchange& shared = exchange();
  for (std::size_t index = 0; index < std::min(shared.count, kPagesPerRequest); ++index) {
    const Page& page = *reinterpret_cast<const Page*>(shared.addresses[index]);
    shared.kept.is_zero[index] = std::ranges::all_of(page, [](std::uint64_t word) { return word == 0; });
    if (!shared.kept.is_zero[index]) copy_pages(&shared.kept.pages[index], &page, 1);
  }
}

[[noreturn]] void keep(long lane_process, void (*in_new_worker)()) {
  Exchange& shared = exchange();
  for (std::uint32_t served = 0;;) {
    while (shared.asked == served) raw_syscall(SYS_futex, &shared.asked, FUTEX_WAIT, served, nullptr);
    if (shared.count != 0) {
      copy_out_pages();
    } else if (fork_sibling(shared.new_worker) == 0) {
      attach_to_lane(lane_process);
      in_new_worker();
    }
    shared.answered = ++served;
    raw_syscall(SYS_futex, &shared.answered, FUTEX_WAKE, INT_MAX);
  }
}

bool keeper_has_gone() {
  pollfd handle{static_cast<int>(raw_syscall(SYS_pidfd_open, exchange().keeper, 0)), POLLIN, 0};
  if (handle.fd < 0) return true;
  const bool has_ended = raw_syscall(SYS_poll, &handle, 1, 0) > 0;
  raw_syscall(SYS_close, handle.fd);
  return has_ended;
}

bool await_answer() {
  constexpr timespec kBetweenChecks{0, 100'000'000};
  Exchange& shared = exchange();
  for (std::uint32_t seen = 0; (seen = shared.answered) != shared.asked;) {
    if (raw_syscall(SYS_futex, &shared.answered, FUTEX_WAIT, seen, &kBetweenChecks) == -ETIMEDOUT &&
        keeper_has_gone())
      return false;
  }
  return true;
}

bool ask_keeper(std::span<const std::uintptr_t> addresses) {
  Exchange& shared = exchange();
  if (!await_answer()) return false;  // A worker may have been killed while it waited.
  std::ranges::copy(addresses, shared.addresses.begin());
  shared.count = addresses.size();
  ++shared.asked;
  raw_syscall(SYS_futex, &shared.asked, FUTEX_WAKE, 1);
  return await_answer();
}

}  // namespace

bool start_keeper(int unwanted, void (*in_new_worker)()) {
  const long lane_process = raw_syscall(SYS_getppid);
  const std::uint64_t all = ~std::uint64_t{0};
  std::uint64_t before = 0;
  exchange().asked = exchange().answered = 0;
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  const long keeper = fork_sibling(exchange().keeper);
  if (keeper == 0) {
    attach_to_lane(lane_process);
    raw_syscall(SYS_close, unwanted);
    keep(lane_process, in_new_worker);
  }
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
  return keeper > 0;
}

const KeptPages* fetch_pages(std::span<const std::uintptr_t> addresses) {
  return ask_keeper(addresses) ? &exchange().kept : nullptr;
}

pid_t keeper_process() { return exchange().keeper; }

pid_t fork_from_keeper() {
  exchange().new_worker = 0;
  if (!keeper_has_gone()) ask_keeper({});
  return exchange().new_worker;
}

void end_keeper() {
  const pid_t keeper = std::exchange(exchange().keeper, 0);
  // The program can write to the exchange, so only a child of the lane's is ever signalled.
  if (keeper <= 0 || raw_syscall(SYS_wait4, keeper, nullptr, WNOHANG, nullptr) != 0) return;
  raw_syscall(SYS_kill, keeper, SIGKILL);
  raw_syscall(SYS_wait4, keeper, nullptr, 0, nullptr);
}

}  // namespace reweave::engine::snapshot
