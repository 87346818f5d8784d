#include "engine/sync/rwlock.h"

#include <cerrno>

#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/platform/glibc_sync.h"
#include "engine/platform/real.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

struct RwLock : Object {
  static constexpr ObjectKind kKind = ObjectKind::rwlock;
  Gate readable;
  Gate writable;
  TaskId writer = TaskId::none;
  std::uint32_t readers = 0;
  std::uint32_t queued_writers = 0;  ///< Only counted if the lock prefers them.
  SyncClock reads;                   ///< Readers are ordered before later writers, but not before each other.

  Gate& gate(Access access) { return access == Access::read ? readable : writable; }

  void update() {
    set_gate(readable, writer == TaskId::none && queued_writers == 0);
    set_gate(writable, writer == TaskId::none && readers == 0);
  }

  void take(Task& task, Access access) {
    order_lock(task, *this, access);
    if (access == Access::read) {
      ++readers;
    } else {
      writer = task.id;
      order_acquire(task, reads);
    }
    update();
  }
};

/// A std::shared_mutex makes no call when it is built, but it does zero its bytes, the spare word among them.
RwLock& rwlock_of(pthread_rwlock_t* native) {
  // A fork leaves this stamp as it is. Processes that share a lock have different ones.
  const std::uint32_t stamp = run_epoch - this_process().forks;
  const std::uint32_t old = std::exchange(spare_word(native), stamp);
  if (old != stamp && (old == 0 || !is_shared_memory(native))) forget_object<RwLock>(native);
  return object_at<RwLock>(native);
}

/// A lock that a child process may come to use must look held to glibc too.
bool is_mirrored(pthread_rwlock_t* native) {
  return is_shared_between_processes(native) && is_shared_memory(native);
}

void take(Task& task, RwLock& lock, pthread_rwlock_t* native, Access access) {
  lock.take(task, access);
  if (!is_mirrored(native)) return;
  const auto try_lock =
      access == Access::read ? REAL(pthread_rwlock_tryrdlock) : REAL(pthread_rwlock_trywrlock);
  if (try_lock(native) != 0) escape_if_shared(native, "read-write lock");
}

}  // namespace

int lock_rwlock(Task& task, pthread_rwlock_t* native, Access access, Code code, VirtualTime deadline) {
  RwLock& lock = rwlock_of(native);
  if (lock.writer == task.id) return EDEADLK;
  const Op op = access == Access::read ? Op::read_lock : Op::lock;
  if (is_shared_between_processes(native)) escape_if_shared(native, "read-write lock");
  const bool queues = access == Access::write && prefers_writers(native);
  if (queues) {
    perform(task, {Op::write_intent, &lock, code});
    ++lock.queued_writers;
    lock.update();
  }
  const bool passed = pass(task, lock.gate(access), {op, &lock, code}, deadline);
  if (queues) --lock.queued_writers;
  if (!passed) {
    lock.update();
    return ETIMEDOUT;
  }
  take(task, lock, native, access);
  return 0;
}

int try_lock_rwlock(Task& task, pthread_rwlock_t* native, Access access, Code code) {
  RwLock& lock = rwlock_of(native);
  perform(task, {access == Access::read ? Op::try_read_lock : Op::try_lock, &lock, code});
  if (!lock.gate(access).open) {
    note_miss(task, code);
    return EBUSY;
  }
  task.misses = 0;
  take(task, lock, native, access);
  return 0;
}

int unlock_rwlock(Task& task, pthread_rwlock_t* native, Code code) {
  RwLock& lock = rwlock_of(native);
  const bool wrote = lock.writer == task.id;
  perform(task, {wrote ? Op::unlock : Op::read_unlock, &lock, code});
  if (!wrote && lock.readers == 0) return EPERM;
  if (is_mirrored(native)) {
    const Uncontrolled uncontrolled;
    REAL(pthread_rwlock_unlock)(native);
  }
  order_unlock(task, lock, wrote ? lock.order : lock.reads);
  if (wrote) {
    lock.writer = TaskId::none;
  } else {
    --lock.readers;
  }
  lock.update();
  resume(task, code);
  return 0;
}

void inherit_rwlocks(const Process& parent, const Task& forker, const Task& child) {
  for_each_object<RwLock>(parent, [&](const RwLock& old) {
    if (old.writer == TaskId::none && old.readers == 0) return;
    auto& lock = object_at<RwLock>(reinterpret_cast<const void*>(old.address));
    lock.writer = old.writer == forker.id ? child.id : old.writer;
    lock.readers = old.readers;
    lock.update();
  });
}

}  // namespace reweave::engine
