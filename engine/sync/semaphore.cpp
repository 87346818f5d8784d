#include "engine/sync/semaphore.h"

#include <cerrno>

#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/platform/real.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

struct Semaphore : Object {
  static constexpr ObjectKind kKind = ObjectKind::semaphore;
  Gate positive;
};

int count_of(sem_t* native) {
  int count = 0;
  REAL(sem_getvalue)(native, &count);
  return count;
}

Semaphore& semaphore_of(sem_t* native) {
  auto& semaphore = object_at<Semaphore>(native);
  set_gate(semaphore.positive, count_of(native) > 0);
  return semaphore;
}

bool decrement(sem_t* native) { return count_of(native) > 0 && REAL(sem_trywait)(native) == 0; }

/// When another process posts depends on real time, so a replay finds the semaphore as the recording did.
bool decrement_shared(Task& task, sem_t* native) {
  const bool taken = decrement(native);
  if (observe(task, taken ? 1 : 0) != 0) return taken || catch_up([&] { return decrement(native); });
  if (taken) REAL(sem_post)(native);
  return false;
}

/// Returns `taken`.
bool note_attempt(Task& task, sem_t* native, bool taken) {
  Semaphore& semaphore = semaphore_of(native);
  if (taken) order_acquire(task, semaphore.order);
  note_use(task, native);
  return taken;
}

class PostedOutside final : public Outside {
 public:
  explicit PostedOutside(sem_t* native) : native_(native) {}
  bool ready() override { return count_of(native_) > 0; }
  void explain(const Task& task) override { add_note(NoteKind::waiting, Topic::shared_semaphore, {task.id}); }

 private:
  sem_t* native_;
};

int acquire_shared(Task& task, sem_t* native, Code code, VirtualTime deadline) {
  const Operation operation{Op::acquire, &semaphore_of(native), code};
  PostedOutside poster(native);
  perform(task, operation);
  while (!note_attempt(task, native, decrement_shared(task, native))) {
    if (deadline <= now()) return ETIMEDOUT;
    record_failed_attempt(task);
    if (park_interruptibly(task, operation, {.deadline = deadline, .outside = &poster}) != Woken::interrupted)
      continue;
    cancellation_point(task);
    const Handled handled = handle_interruptions(task);
    if (handled == Handled::breaking || (handled == Handled::restarting && deadline != kNever)) return EINTR;
  }
  return 0;
}

}  // namespace

int acquire_semaphore(Task& task, sem_t* native, Code code, VirtualTime deadline) {
  cancellation_point(task);
  if (is_shared_with_outside(native)) return acquire_shared(task, native, code, deadline);
  task.woken = Woken::not_yet;
  do {
    Semaphore& semaphore = semaphore_of(native);
    task.wait_mask = deadline != kNever ? 1 : 0;  // For abandon_step.
    if (!pass(task, semaphore.positive, {Op::acquire, &semaphore, code}, deadline))
      return task.woken == Woken::interrupted ? EINTR : ETIMEDOUT;
  } while (!note_attempt(task, native, decrement(native)));
  return 0;
}

int try_acquire_semaphore(Task& task, sem_t* native, Code code) {
  perform(task, {Op::try_acquire, &semaphore_of(native), code});
  const bool taken = is_shared_with_children(native) ? decrement_shared(task, native) : decrement(native);
  if (note_attempt(task, native, taken)) {
    task.misses = 0;
    return 0;
  }
  note_miss(task, code);
  return EAGAIN;
}

int release_semaphore(Task& task, sem_t* native, Code code) {
  perform(task, {Op::release, &semaphore_of(native), code});
  note_use(task, native);
  if (REAL(sem_post)(native) != 0) return errno;
  order_release(task, semaphore_of(native).order);
  note_progress();
  resume(task, code);
  return 0;
}

int semaphore_value(Task& task, sem_t* native, Code code) {
  perform(task, {Op::inspect, &semaphore_of(native), code});
  const int count = count_of(native);
  return is_shared_with_children(native) ? static_cast<int>(observe(task, static_cast<std::uint64_t>(count)))
                                         : count;
}

void forget_semaphore(sem_t* native) { forget_object<Semaphore>(native); }

}  // namespace reweave::engine
