#include "engine/kernel/fd/file_locks.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/signal/signals.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

/// One object stands for the locks on all files.
struct FileLocks : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
  TaskQueue waiters;
};

FileLocks* find_locks() {
  FileLocks* locks = find_object<FileLocks>(nullptr);
  return locks;
}

long try_lock(const Call& call) {
  if (call.number == SYS_flock) return raw_syscall(SYS_flock, call.fd(), call.get<int>(1) | LOCK_NB);
  return raw_syscall(SYS_fcntl, call.fd(), call.get<int>(1) == F_SETLKW ? F_SETLK : F_OFD_SETLK,
                     call.words[2]);
}

bool is_refusal(long result) { return result == -EAGAIN || result == -EACCES; }

/// The kernel does not say who holds a lock, so the wait counts as external. Trying is the only test.
class LockHolder final : public Outside {
 public:
  explicit LockHolder(const Call& call) : call_(call) {}
  bool ready() override { return !is_refusal(try_lock(call_)); }
  void explain(const Task& task) override {
    add_note(NoteKind::waiting, Message(Topic::file_lock_wait, call_.fd(), kind_of_descriptor(call_.fd())),
             {task.id});
    add_note(NoteKind::advice, Topic::file_lock_advice);
  }

 private:
  const Call& call_;
};

}  // namespace

long lock_file(const Call& call) {
  Task& task = call.task;
  auto& locks = object_at<FileLocks>(nullptr);
  const bool may_wait =
      call.number == SYS_flock ? (call.get<int>(1) & LOCK_NB) == 0 : call.get<int>(1) != F_OFD_SETLK;
  perform(task, {Op::control, &locks, call.code});
  for (;;) {
    if (const long result = try_lock(call); !is_refusal(result)) {
      order_acquire(task, locks.order);
      note_file_unlocked(task);
      return result;
    }
    if (!may_wait) {
      note_miss(task, call.code);
      return -EAGAIN;
    }
    record_failed_attempt(task);
    LockHolder holder(call);
    locks.waiters.push(task);
    const Woken woken = park_in_call(call, {Op::control, &locks, call.code}, {.outside = &holder});
    locks.waiters.remove(task);
    if (after_wait(call, woken) == -EINTR) return -EINTR;
  }
}

void note_file_unlocked(Task& task) {
  FileLocks* locks = find_locks();
  if (locks == nullptr) return;
  if (task.pending.object != locks) record_also(task, *locks, Access::write);
  order_release(task, locks->order);
  for (Task* waiter = locks->waiters.front(); waiter != nullptr; waiter = waiter->next) wake(*waiter);
}

}  // namespace reweave::engine
