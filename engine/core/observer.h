// Tells the race detector what orders one task's accesses before another's.
#pragma once

#include "engine/core/task.h"

namespace reweave::engine {

class Observer {
 public:
  /// `parent` is null for the root. For a task that a timer starts it is the task that ran last.
  virtual void on_spawn(Task* parent, Task& child) = 0;
  virtual void on_finish(Task& task) = 0;
  /// What `task` has done so far comes before whatever acquires `clock` from now on.
  virtual void on_release(Task& task, SyncClock& clock) = 0;
  virtual void on_acquire(Task& task, SyncClock& clock) = 0;
  /// `task` returns from reweave::wait(): what every task has done so far comes before that.
  virtual void on_settle(Task& task) = 0;

 protected:
  Observer() = default;
  ~Observer() = default;
  Observer(const Observer&) = default;
  Observer& operator=(const Observer&) = default;
};

/// Null in a plain build.
inline constinit Observer* observer = nullptr;

inline void order_release(Task& task, SyncClock& clock) {
  if (observer != nullptr) [[unlikely]]
    observer->on_release(task, clock);
}

inline void order_acquire(Task& task, SyncClock& clock) {
  if (observer != nullptr) [[unlikely]]
    observer->on_acquire(task, clock);
}

}  // namespace reweave::engine
