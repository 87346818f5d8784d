#include "engine/kernel/process/system_ipc.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/msg.h>
#include <sys/sem.h>

#include <algorithm>

#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/process_table.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/signal/signals.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

constexpr timespec kNoTime{};

/// One object stands for them all.
struct SystemIpc : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
  TaskQueue waiters;
};

SystemIpc& system_ipc() {
  if (auto* known = find_object<SystemIpc>(nullptr)) return *known;
  auto& ipc = object_at<SystemIpc>(nullptr);
  add_note(NoteKind::object_name, Topic::system_ipc, {.object = ipc.id});
  return ipc;
}

/// A call in the form that never blocks.
struct IpcAttempt {
  IpcKind kind = IpcKind::semaphores;
  Op op = Op::control;
  long number = 0;
  CallWords words{};
  long refusal = 0;  ///< What it gives in place of blocking.
  bool may_wait = true;
  const timespec* timeout = nullptr;
};

std::optional<IpcAttempt> attempt_for(const Call& call) {
  IpcAttempt attempt{.number = call.number, .words = call.words};
  switch (call.number) {
    case SYS_semop:
    case SYS_semtimedop:
      attempt.number = SYS_semtimedop;
      attempt.refusal = -EAGAIN;
      attempt.words[3] = syscall_word(&kNoTime);
      attempt.may_wait =
          std::ranges::none_of(std::span(call.get<const sembuf*>(1), call.get<unsigned>(2)),
                               [](const sembuf& one) { return (one.sem_flg & IPC_NOWAIT) != 0; });
      attempt.timeout = call.number == SYS_semtimedop ? call.get<const timespec*>(3) : nullptr;
      return attempt;
    case SYS_msgsnd:
    case SYS_msgrcv: {
      const bool sends = call.number == SYS_msgsnd;
      attempt.kind = IpcKind::queue;
      attempt.op = sends ? Op::write : Op::read;
      attempt.refusal = sends ? -EAGAIN : -ENOMSG;
      attempt.may_wait = (call.words[sends ? 3 : 4] & IPC_NOWAIT) == 0;
      attempt.words[sends ? 3 : 4] |= IPC_NOWAIT;
      return attempt;
    }
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
      attempt.kind = IpcKind::posix_queue;
      attempt.op = call.number == SYS_mq_timedsend ? Op::write : Op::read;
      attempt.refusal = -ETIMEDOUT;
      attempt.timeout = call.get<const timespec*>(4);
      attempt.words[4] = syscall_word(&kNoTime);
      return attempt;
    case SYS_semctl:
    case SYS_msgctl:
      if (call.number == SYS_msgctl) attempt.kind = IpcKind::queue;
      attempt.refusal = -EAGAIN;
      attempt.may_wait = false;
      return attempt;
    default:
      return std::nullopt;
  }
}

std::optional<IpcKind> kind_created_by(const Call& call) {
  const auto creates = [&call](std::size_t flags) {
    return call.get<key_t>(0) == IPC_PRIVATE || (call.words[flags] & IPC_CREAT) != 0;
  };
  if (call.number == SYS_shmget && creates(2)) return IpcKind::memory;
  if (call.number == SYS_semget && creates(2)) return IpcKind::semaphores;
  if (call.number == SYS_msgget && creates(1)) return IpcKind::queue;
  if (call.number == SYS_mq_open && (call.words[1] & O_CREAT) != 0) return IpcKind::posix_queue;
  return std::nullopt;
}

void wake_waiters_of(SystemIpc& ipc) {
  for (Task* waiter = ipc.waiters.front(); waiter != nullptr; waiter = waiter->next) wake(*waiter);
}

}  // namespace

bool has_created(IpcKind kind) { return (this_run().ipc_created >> raw(kind)) % 2 != 0; }

std::optional<long> serve_ipc_call(const Call& call) {
  if (const std::optional<IpcKind> kind = kind_created_by(call)) this_run().ipc_created |= 1 << raw(*kind);
  const std::optional<IpcAttempt> attempt =
      has_process_table() && !this_run().has_forked ? attempt_for(call) : std::nullopt;
  if (!attempt || !has_created(attempt->kind)) return std::nullopt;
  const bool is_posix = attempt->refusal == -ETIMEDOUT;
  VirtualTime deadline = kNever;
  if (const timespec* time = attempt->timeout) {
    if (time->tv_sec < 0 || !has_valid_nanoseconds(*time)) return -EINVAL;
    deadline = is_posix ? deadline_at(*time) : deadline_after(*time);
  }
  Task& task = call.task;
  SystemIpc& ipc = system_ipc();
  const Operation operation{attempt->op, &ipc, call.code};
  perform(task, operation);
  long result = 0;
  for (bool has_waited = false;
       (result = pass_to_kernel(attempt->number, attempt->words)) == attempt->refusal; has_waited = true) {
    if (!attempt->may_wait || deadline <= now()) {
      if (!has_waited) note_miss(task, call.code);
      return result;
    }
    record_failed_attempt(task);
    ipc.waiters.push(task);
    const Woken woken = park_in_call(call, operation, {.deadline = deadline});
    ipc.waiters.remove(task);
    const long end = after_wait(call, woken);
    if (end == -EINTR || (end == kRestart && !is_posix)) return -EINTR;
  }
  if (result < 0) return result;
  order_acquire(task, ipc.order);
  order_release(task, ipc.order);
  wake_waiters_of(ipc);
  if (is_posix) wake_all_watchers();  // Such a queue can be polled.
  resume(task, call.code);
  return result;
}

void undo_semaphores() {
  auto* ipc = find_object<SystemIpc>(nullptr);
  if (ipc == nullptr) return;
  raw_syscall(SYS_unshare, CLONE_SYSVSEM);
  wake_waiters_of(*ipc);
}

}  // namespace reweave::engine
