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
  Map<ProcessEntry*> awaited;  ///< By TaskId: the holder of the record lock that the task last waited for.
};

FileLocks* find_locks() {
  FileLocks* locks = find_object<FileLocks>(nullptr);
  return locks;
}

long try_lock(const Call& call) {
  if (call.number == SYS_flock) return raw_syscall(SYS_flock, call.fd(), call.get<int>(1) | LOCK_NB);
  return raw_syscall(
      SYS_fcntl, call.fd(),
      call.get<int>(1) == F_OFD_SETLKW || call.get<int>(1) == F_OFD_SETLK ? F_OFD_SETLK : F_SETLK,
      call.words[2]);
}

bool is_refusal(long result) { return result == -EAGAIN || result == -EACCES; }

/// Whether this process has a lock on `file`, other than through the descriptor `except`.
bool has_lock_on(std::uint64_t file, int except) {
  for (int fd = 0; fd <= highest_descriptor(); ++fd) {
    const Description* description = find_description(fd);
    if (fd == except || description == nullptr || description->file != file) continue;
    std::array<char, 512> text{};
    const long info = raw_syscall(SYS_open, short_path(Text("/proc/self/fdinfo/", fd)), O_RDONLY);
    raw_syscall(SYS_read, info, text.data(), text.size() - 1);
    raw_syscall(SYS_close, info);
    if (std::string_view(text.data()).find("\nlock:") != std::string_view::npos) return true;
  }
  return false;
}

/// The process of the run that is in the call's way, or null.
ProcessEntry* find_lock_holder(const Call& call) {
  if (!has_process_table()) return nullptr;
  if (call.number == SYS_fcntl) {
    struct flock wanted = *call.get<const struct flock*>(2);
    raw_syscall(SYS_fcntl, call.fd(), call.get<int>(1) == F_SETLKW ? F_GETLK : F_OFD_GETLK, &wanted);
    ProcessEntry* holder = find_real_process(wanted.l_pid);
    if (wanted.l_pid > 0)
      return holder != nullptr && holder->state == ProcessState::running ? holder : nullptr;
  }
  const std::uint64_t file = describe(call.fd())->file;
  for (ProcessEntry* entry : process_table().entries) {
    const int except = entry == this_process().entry ? call.fd() : -1;
    if (entry->state == ProcessState::running &&
        run_in(entry, [file, except] { return has_lock_on(file, except); }))
      return entry;
  }
  return nullptr;
}

/// Linux refuses a wait for a record lock that would close a circle of such waits.
bool would_deadlock(FileLocks& locks, const ProcessEntry* holder) {
  for (std::uint32_t left = locks.waiters.size(); holder != nullptr && left > 0; --left) {
    const Task* waiter = locks.waiters.front();
    while (waiter != nullptr && (waiter->process != holder || waiter->ready())) waiter = waiter->next;
    holder = waiter != nullptr ? locks.awaited[raw(waiter->id)] : nullptr;
    if (holder == this_process().entry) return true;
  }
  return false;
}

/// Unless the holder is known to be in the run, the wait counts as external. Trying is the only test.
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
  const bool is_first_use = find_locks() == nullptr;
  auto& locks = object_at<FileLocks>(nullptr);
  if (is_first_use) add_note(NoteKind::object_name, Topic::file_locks, {.object = locks.id});
  const bool may_wait = call.number == SYS_flock
                            ? (call.get<int>(1) & LOCK_NB) == 0
                            : call.get<int>(1) == F_SETLKW || call.get<int>(1) == F_OFD_SETLKW;
  describe(call.fd());  // So that has_lock_on finds it.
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
    ProcessEntry* const inside = find_lock_holder(call);
    const bool is_record_lock = call.number == SYS_fcntl && call.get<int>(1) == F_SETLKW;
    if (is_record_lock && would_deadlock(locks, inside)) return -EDEADLK;
    locks.awaited[raw(task.id)] = is_record_lock ? inside : nullptr;
    LockHolder holder(call);
    locks.waiters.push(task);
    const Woken woken = park_in_call(call, {Op::control, &locks, call.code},
                                     {.outside = inside == nullptr ? &holder : nullptr});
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
