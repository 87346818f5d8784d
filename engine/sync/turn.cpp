#include "engine/sync/turn.h"

#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"

namespace reweave::engine {
namespace {

struct Turn : Object {
  static constexpr ObjectKind kKind = ObjectKind::mutex;
  Gate free;
  TaskId owner = TaskId::none;
  std::uint32_t depth = 0;

  void take(Task& task) {
    owner = task.id;
    ++depth;
    set_gate(free, false);
    order_acquire(task, order);
  }
};

}  // namespace

void take_turn(Task& task, const volatile void* lock, Reentry reentry, Code code) {
  auto& turn = object_at<Turn>(lock);
  if (turn.owner != task.id || reentry == Reentry::blocks) pass(task, turn.free, {Op::lock, &turn, code});
  turn.take(task);
}

bool try_take_turn(Task& task, const volatile void* lock, Reentry reentry, Code code) {
  auto& turn = object_at<Turn>(lock);
  if (turn.owner != task.id || reentry == Reentry::blocks) {
    perform(task, {Op::try_lock, &turn, code});
    if (!turn.free.open) {
      note_miss(task, code);
      return false;
    }
  }
  task.misses = 0;
  turn.take(task);
  return true;
}

void end_turn(Task& task, const volatile void* lock, void (*unlock)(const volatile void*), Code code) {
  auto& turn = object_at<Turn>(lock);
  if (turn.depth > 1) {
    --turn.depth;
    unlock(lock);
    return;
  }
  perform(task, {Op::unlock, &turn, code});
  order_release(task, turn.order);
  unlock(lock);
  turn.owner = TaskId::none;
  turn.depth = 0;
  set_gate(turn.free, true);
  resume(task, code);
}

void forget_turn(const volatile void* lock) { forget_object<Turn>(lock); }

}  // namespace reweave::engine
