#include "engine/kernel/process/reaping.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>

#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/signal/job_control.h"
#include "engine/kernel/signal/signals.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

constexpr int kAnyChange = WEXITED | WSTOPPED | WCONTINUED;
constexpr int kWaitOptions = kAnyChange | WNOHANG | WNOWAIT | __WNOTHREAD | __WALL | __WCLONE;

/// Which children a wait is for, and for what.
struct Wanted {
  explicit Wanted(const Call& call) {
    if (call.number == SYS_waitid) {
      type = call.get<int>(0);
      id = call.get<pid_t>(1);
      options = call.get<int>(3);
    } else {
      const auto given = call.get<pid_t>(0);
      type = given > 0 ? P_PID : given == -1 ? P_ALL : P_PGID;
      id = std::abs(given);
      options = call.get<int>(2) | WEXITED;
    }
    if (type == P_PGID && id == 0) id = this_process().entry->group;
    if (type == P_PIDFD) {
      const ProcessEntry* process = process_of_file(id);
      id = process != nullptr ? process->id : 0;
    }
  }

  [[nodiscard]] bool covers(const ProcessEntry& child) const {
    const bool can_change = !child.has_ended() || (options & WEXITED) != 0;
    return child.parent == this_process().entry && can_change &&
           (type == P_ALL || id == (type == P_PGID ? child.group : child.id));
  }

  [[nodiscard]] bool is_news(int change) const {
    return change != 0 && (options & (change == CLD_STOPPED     ? WSTOPPED
                                      : change == CLD_CONTINUED ? WCONTINUED
                                                                : WEXITED)) != 0;
  }

  int type;
  pid_t id;
  int options;
};

int wait_status_of(const ProcessEntry& child) {
  constexpr int kContinued = 0xffff;
  if (child.change == CLD_EXITED) return W_EXITCODE(child.change_status, 0);
  if (child.change == CLD_STOPPED) return W_STOPCODE(child.change_status);
  if (child.change == CLD_CONTINUED) return kContinued;
  return child.change_status | (child.change == CLD_DUMPED ? WCOREFLAG : 0);
}

long report_change(const Call& call, const Wanted& wanted, ProcessEntry& child) {
  const bool is_waitid = call.number == SYS_waitid;
  if (auto* usage = call.get<rusage*>(is_waitid ? 4 : 3)) *usage = {};
  if (auto* status = is_waitid ? nullptr : call.get<int*>(1)) *status = wait_status_of(child);
  if (auto* info = is_waitid ? call.get<siginfo_t*>(2) : nullptr) {
    *info = make_signal_info(SIGCHLD, child.change);
    info->si_pid = child.id;
    info->si_status = child.change_status;
  }
  order_acquire(call.task, child.object.order);
  call.task.misses = 0;
  if ((wanted.options & WNOWAIT) == 0) {
    child.change = 0;
    if (child.has_ended()) reap(child);
  }
  return is_waitid ? 0 : child.id;
}

}  // namespace

long wait_for_process(const Call& call) {
  Task& task = call.task;
  const Wanted wanted(call);
  if ((wanted.options & ~kWaitOptions) != 0 || (wanted.options & kAnyChange) == 0 || wanted.type > P_PIDFD)
    return -EINVAL;
  perform(task, {Op::wait_for_child, &children_object(), call.code});
  for (;;) {
    Object* awaited = nullptr;
    for (ProcessEntry* child : process_table().entries) {
      if (!wanted.covers(*child)) continue;
      if (wanted.is_news(child->change)) return report_change(call, wanted, *child);
      awaited = awaited == nullptr ? &child->object : &children_object();
    }
    if (awaited == nullptr) return -ECHILD;
    if ((wanted.options & WNOHANG) != 0) {
      if (auto* info = call.number == SYS_waitid ? call.get<siginfo_t*>(2) : nullptr) *info = {};
      note_miss(task, call.code);
      return 0;
    }
    record_failed_attempt(task);
    TaskQueue& waiters = this_process().entry->waiters;
    waiters.push(task);
    const Woken woken = park_in_call(call, {Op::wait_for_child, awaited, call.code}, {});
    waiters.remove(task);
    if (after_wait(call, woken) == -EINTR) return -EINTR;
    if (task.pending.object != &children_object()) record_also(task, children_object(), Access::write);
  }
}

long open_process_file(const Call& call, ProcessEntry& process) {
  if ((call.get<int>(1) & ~EFD_NONBLOCK) != 0) return -EINVAL;
  const long fd = adopt(call, raw_syscall(SYS_eventfd2, process.has_ended(), call.get<int>(1) | EFD_CLOEXEC),
                        FileKind::event, "pidfd");
  if (fd >= 0) process.process_files.push(find_description(static_cast<int>(fd)));
  return fd;
}

ProcessEntry* process_of_file(int fd) {
  const Description* file = find_description(fd);
  for (ProcessEntry* entry : process_table().entries) {
    if (std::ranges::count(entry->process_files, file) != 0) return entry;
  }
  return nullptr;
}

}  // namespace reweave::engine
