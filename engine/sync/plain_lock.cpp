#include "engine/sync/plain_lock.h"

#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

struct PlainLock : Object {
  static constexpr ObjectKind kKind = ObjectKind::mutex;
  Gate free;
  TaskId owner = TaskId::none;
  std::uint32_t depth = 0;
  Reentry reentry{};

  void take(Task& task, Reentry how) {
    reentry = how;
    owner = task.id;
    ++depth;
    set_gate(free, false);
    order_acquire(task, order);
  }
};

}  // namespace

void take_plain_lock(Task& task, const volatile void* lock, Reentry reentry, Code code) {
  auto& state = object_at<PlainLock>(lock);
  if (state.owner != task.id || reentry == Reentry::blocks) pass(task, state.free, {Op::lock, &state, code});
  state.take(task, reentry);
}

bool try_plain_lock(Task& task, const volatile void* lock, Reentry reentry, Code code) {
  auto& state = object_at<PlainLock>(lock);
  if (state.owner != task.id || reentry == Reentry::blocks) {
    perform(task, {Op::try_lock, &state, code});
    if (!state.free.open) {
      note_miss(task, code);
      return false;
    }
  }
  task.misses = 0;
  state.take(task, reentry);
  return true;
}

void release_plain_lock(Task& task, const volatile void* lock, void (*unlock)(const volatile void*),
                        Code code) {
  auto& state = object_at<PlainLock>(lock);
  if (state.depth > 1) {
    --state.depth;
    unlock(lock);
    return;
  }
  perform(task, {Op::unlock, &state, code});
  order_release(task, state.order);
  unlock(lock);
  state.owner = TaskId::none;
  state.depth = 0;
  set_gate(state.free, true);
  resume(task, code);
}

void forget_plain_lock(const volatile void* lock) { forget_object<PlainLock>(lock); }

void inherit_spin_locks(const Process& parent) {
  for_each_object<PlainLock>(parent, [](const PlainLock& old) {
    if (old.free.open || old.reentry == Reentry::counts) return;
    set_gate(object_at<PlainLock>(reinterpret_cast<const void*>(old.address)).free, false);
  });
}

}  // namespace reweave::engine
