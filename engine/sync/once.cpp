#include "engine/sync/once.h"

#include <dlfcn.h>

#include "engine/core/bubble.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"

namespace reweave::engine {
namespace {

struct Once : Object {
  static constexpr ObjectKind kKind = ObjectKind::once;
  Gate free;
  bool was_left = false;
};

/// The runs of one worker share their statics, so only the first would initialise them. If that made steps,
/// no later run's schedule would replay in a fresh process.
bool outlives_run(const void* flag) {
  dl_find_object module{};
  return !bubble.whole_program && _dl_find_object(const_cast<void*>(flag), &module) == 0;
}

}  // namespace

void enter_once(Task& task, const void* flag, Code code) {
  auto& once = object_at<Once>(flag);
  if (!once.free.open || !outlives_run(flag)) pass(task, once.free, {Op::enter_once, &once, code});
  set_gate(once.free, false);
  order_acquire(task, once.order);
}

void leave_once(Task& task, const void* flag, Code code) {
  auto& once = object_at<Once>(flag);
  if (!outlives_run(flag)) perform(task, {Op::leave_once, &once, code});
  order_release(task, once.order);
  once.was_left = true;
  set_gate(once.free, true);
}

bool was_once_left(const void* flag) { return object_at<Once>(flag).was_left; }

void pass_once_by(Task& task, const void* flag) {
  if (!outlives_run(flag)) record_failed_attempt(task);
  set_gate(object_at<Once>(flag).free, true);
}

}  // namespace reweave::engine
