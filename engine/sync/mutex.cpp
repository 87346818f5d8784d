#include "engine/sync/mutex.h"

#include <cerrno>

#include "engine/core/ending.h"
#include "engine/core/locals.h"
#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/core/step.h"
#include "engine/platform/glibc_sync.h"
#include "engine/platform/real.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

struct Mutex : Object {
  static constexpr ObjectKind kKind = ObjectKind::mutex;
  Gate free;
  TaskId owner = TaskId::none;
  std::uint32_t depth = 0;
  pthread_mutex_t* owners_address = nullptr;  ///< Robust mutexes: where `owner` has it.
  TaskId watched = TaskId::none;  ///< Robust mutexes: the last task that was given an exit handler for it.
};

class HeldOutside final : public Outside {
 public:
  HeldOutside(pthread_mutex_t* native, ObjectId object) : native_(native), object_(object) {}
  bool ready() override { return !has_owner(native_); }
  void explain(const Task& task) override {
    add_note(NoteKind::waiting, Topic::outside_mutex, {task.id, object_});
    add_note(NoteKind::advice, Topic::outside_mutex_advice);
  }

 private:
  pthread_mutex_t* native_;
  ObjectId object_;
};

void check_alive(pthread_mutex_t* native) {
  if (is_destroyed(native)) [[unlikely]]
    fail(Topic::mutex_destroyed, native);
}

/// A std::mutex makes no call when it is built, but it does zero its bytes. So the link to its state is kept
/// in its spare words, and a new mutex at an old address is seen to be new.
[[gnu::always_inline]] inline Mutex& mutex_of(pthread_mutex_t* native) {
  if (!has_spare_words(native)) [[unlikely]] {
    check_alive(native);
    return object_at<Mutex>(native);
  }
  SpareWords& link = spare_words(native);
  const std::uintptr_t stamp = reinterpret_cast<std::uintptr_t>(native) ^ (std::uintptr_t{run_epoch} << 32);
  if (link.stamp != stamp) [[unlikely]]
    link = {is_shared_memory(native) ? &object_at<Mutex>(native) : &make_object<Mutex>(native), stamp};
  return *static_cast<Mutex*>(link.object);
}

bool checks_owner(const pthread_mutex_t* native) {
  return type_of(native) == PTHREAD_MUTEX_RECURSIVE || type_of(native) == PTHREAD_MUTEX_ERRORCHECK;
}

/// Whether mark_locked and mark_unlocked can stand in for glibc.
bool is_private(const pthread_mutex_t* native) {
  return is_default_kind(native) && !worker.has_outside_threads;
}

/// Unlocks a robust mutex so that the next to take it is told of a dead owner.
void leave_orphaned(pthread_mutex_t* native, std::uint32_t depth) {
  REAL(pthread_mutex_consistent)(native);
  for (; depth > 0; --depth) REAL(pthread_mutex_unlock)(native);
  mark_owner_dead(native);
}

/// Whether a child holds the mutex depends on real time, so a replay finds it as the recording did.
int try_shared(Task& task, pthread_mutex_t* native) {
  int result = REAL(pthread_mutex_trylock)(native);
  if (observe(task, result == EBUSY ? 1 : 0) == 0) {
    catch_up([&] { return result != EBUSY || (result = REAL(pthread_mutex_trylock)(native)) != EBUSY; });
    return result;
  }
  if (result == 0) REAL(pthread_mutex_unlock)(native);
  if (result == EOWNERDEAD) leave_orphaned(native, 1);
  return EBUSY;
}

void release_for_dead_owner(Task& owner, Mutex& mutex) {
  order_release(owner, mutex.order);
  mutex.depth = 0;
  mutex.owner = TaskId::none;
  set_gate(mutex.free, true);
}

/// Does what the kernel would for a thread that ends while it holds a robust mutex.
void abandon(void* object) {
  auto& mutex = *static_cast<Mutex*>(object);
  if (current_task() == nullptr) return;  // The task has forked, and this is the child.
  Task& task = *current_task();
  if (mutex.owner != task.id) return;
  perform(task, {Op::unlock, &mutex, nullptr});
  leave_orphaned(mutex.owners_address, mutex.depth);
  release_for_dead_owner(task, mutex);
}

/// Gives EBUSY if something outside the bubble holds it.
[[gnu::always_inline]] inline int take(Task& task, Mutex& mutex, pthread_mutex_t* native) {
  int result = 0;
  if (is_private(native) && !is_locked(native)) [[likely]] {
    mark_locked(native);
  } else {
    check_alive(native);
    // glibc's trylock says so too, but leaves the mutex locked.
    if (is_unrecoverable(native)) return ENOTRECOVERABLE;
    result = is_shared_with_children(native) ? try_shared(task, native) : REAL(pthread_mutex_trylock)(native);
    if (result != 0 && result != EOWNERDEAD) return result;
    mutex.owners_address = native;
    if (is_robust(native) && std::exchange(mutex.watched, task.id) != task.id)
      add_exit_handler(task, abandon, &mutex);
  }
  mutex.owner = task.id;
  if (++mutex.depth == 1) ++task.mutexes_held;
  set_gate(mutex.free, false);
  order_lock(task, mutex);
  return result;
}

}  // namespace

int lock_mutex(Task& task, pthread_mutex_t* native, Code code, VirtualTime deadline) {
  Mutex& mutex = mutex_of(native);
  if (mutex.owner == task.id && checks_owner(native)) [[unlikely]] {
    return type_of(native) == PTHREAD_MUTEX_RECURSIVE ? take(task, mutex, native) : EDEADLK;
  }
  for (;;) {
    if (deadline == kNever) [[likely]] {
      step::pass(task, mutex.free, {Op::lock, &mutex, code});
    } else if (!pass(task, mutex.free, {Op::lock, &mutex, code}, deadline)) {
      return ETIMEDOUT;
    }
    if (const int result = take(task, mutex, native); result != EBUSY) [[likely]]
      return result;
    record_failed_attempt(task);
    if (this_process().forks != 0 && !is_shared_memory(native)) {
      // It was locked at the fork, which kept no thread that could unlock it.
      mutex.depth = 1;
      set_gate(mutex.free, false);
      continue;
    }
    HeldOutside holder(native, mutex.id);
    if (park(task, {Op::wake_up, &mutex, code}, {.deadline = deadline, .outside = &holder}) ==
        Woken::by_timeout) {
      return ETIMEDOUT;
    }
  }
}

int try_lock_mutex(Task& task, pthread_mutex_t* native, Code code) {
  Mutex& mutex = mutex_of(native);
  if (mutex.owner == task.id && checks_owner(native)) return take(task, mutex, native);
  perform(task, {Op::try_lock, &mutex, code});
  const int result = mutex.free.open ? take(task, mutex, native) : EBUSY;
  if (result == EBUSY) {
    note_miss(task, code);
  } else {
    task.misses = 0;
  }
  return result;
}

bool may_unlock_mutex(Task& task, pthread_mutex_t* native) {
  const Mutex& mutex = mutex_of(native);
  return !checks_owner(native) || mutex.owner == task.id || (mutex.free.open && is_locked(native));
}

int unlock_mutex(Task& task, pthread_mutex_t* native, Code code, bool then_resume) {
  Mutex& mutex = mutex_of(native);
  if (checks_owner(native)) [[unlikely]] {
    // The mutex may have been locked before the bubble began, in which case glibc knows best.
    if (mutex.owner != task.id) return mutex.free.open ? REAL(pthread_mutex_unlock)(native) : EPERM;
    if (mutex.depth > 1) {
      --mutex.depth;
      return REAL(pthread_mutex_unlock)(native);
    }
  }
  step::perform_minor(task, {Op::unlock, &mutex, code});
  order_unlock(task, mutex, mutex.order);
  int result = 0;
  if (is_private(native) && mutex.depth == 1) [[likely]] {
    mark_unlocked(native);
  } else {
    check_alive(native);
    result = REAL(pthread_mutex_unlock)(native);
  }
  if (mutex.owner == task.id) --task.mutexes_held;
  mutex.owner = TaskId::none;
  mutex.depth = 0;
  set_gate(mutex.free, true);
  if (then_resume) step::perform_minor(task, {Op::resume, nullptr, code});
  return result;
}

int destroy_mutex(Task& task, pthread_mutex_t* native, Code code) {
  if (!is_destroyed(native)) perform(task, {Op::destroy, &mutex_of(native), code});
  const int result = REAL(pthread_mutex_destroy)(native);
  if (result == 0) forget_object<Mutex>(native);
  return result;
}

void abandon_shared_mutexes(Task& task) {
  for_each_exit_handler(task, abandon, [](Task& owner, void* object) {
    auto& mutex = *static_cast<Mutex*>(object);
    if (mutex.owner != owner.id || !is_shared_memory(mutex.owners_address)) return;
    // Only the owner's own thread could unlock it, and that thread's list of robust mutexes is of no more
    // use.
    mark_owner_dead(mutex.owners_address);
    release_for_dead_owner(owner, mutex);
  });
}

}  // namespace reweave::engine
