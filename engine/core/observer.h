// Tells the race detector what orders one task's accesses before another's.
#pragma once

#include "engine/core/state.h"
#include "engine/core/task.h"

namespace reweave::engine {

class Observer {
 public:
  /// `parent` is null for the root. For a task that a timer starts it is the task that ran last.
  virtual void on_spawn(Task* parent, Task& child) = 0;
  virtual void on_finish(Task& task) = 0;
  /// In a forked child, before it has a task.
  virtual void on_fork() = 0;
  /// What `task` has done so far comes before whatever acquires `clock` from now on.
  virtual void on_release(Task& task, SyncClock& clock) = 0;
  virtual void on_acquire(Task& task, SyncClock& clock) = 0;
  virtual void on_lock(Task& task, Object& lock, Access access) = 0;
  virtual void on_unlock(Task& task, Object& lock, SyncClock& clock) = 0;
  /// `task`'s step uses the primitive that lies at `address` in the program's memory.
  virtual void on_use(Task& task, std::uintptr_t address) = 0;
  /// `task` has initialised the static variable of this guard. Inline code reads the guard without a call.
  virtual void on_guard_release(Task& task, const void* guard) = 0;
  /// `task`'s step compares a futex word, and so conflicts with atomic writes to it.
  virtual void on_compare(Task& task, const std::uint32_t* word) = 0;
  /// The system call that `task` makes at `code` reads or writes these bytes.
  virtual void on_transfer(Task& task, Code code, const void* bytes, std::size_t size, Access access) = 0;
  /// `task` has been through the kernel, which orders memory more than any call promises.
  virtual void on_barrier(Task& task, bool is_on_all_processors) = 0;
  /// `task` returns from reweave::wait(): what every task has done so far comes before that.
  virtual void on_settle(Task& task) = 0;

 protected:
  Observer() = default;
  ~Observer() = default;
  Observer(const Observer&) = default;
  Observer& operator=(const Observer&) = default;
};

inline void order_release(Task& task, SyncClock& clock) {
  if (worker.observer != nullptr) [[unlikely]]
    worker.observer->on_release(task, clock);
}

inline void order_acquire(Task& task, SyncClock& clock) {
  if (worker.observer != nullptr) [[unlikely]]
    worker.observer->on_acquire(task, clock);
}

/// Like order_acquire of the lock's own clock, and lists the lock in the reports of races.
inline void order_lock(Task& task, Object& lock, Access access = Access::write) {
  if (worker.observer != nullptr) [[unlikely]]
    worker.observer->on_lock(task, lock, access);
}

inline void order_unlock(Task& task, Object& lock, SyncClock& clock) {
  if (worker.observer != nullptr) [[unlikely]]
    worker.observer->on_unlock(task, lock, clock);
}

inline void note_barrier(Task& task, bool is_on_all_processors = false) {
  if (worker.observer != nullptr) [[unlikely]]
    worker.observer->on_barrier(task, is_on_all_processors);
}

/// For a primitive in the program's memory, which must not have been freed.
inline void note_use(Task& task, const volatile void* primitive) {
  if (worker.observer != nullptr) [[unlikely]]
    worker.observer->on_use(task, reinterpret_cast<std::uintptr_t>(primitive));
}

}  // namespace reweave::engine
