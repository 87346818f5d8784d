// after_func. The task that will call the function is spawned when the timer is set, and sleeps until it is
// due. So it has a name that does not depend on the schedule, and everything before the call of after_func
// is ordered before the function. Outside a bubble a thread does the same.
#include <atomic>
#include <memory>

#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/library/boundary.h"
#include "engine/library/state.h"
#include "engine/library/tasks.h"
#include "reweave/timer.h"

namespace reweave::engine {

/// One coming call of the function.
struct PendingCall {
  Time due;
  bool cancelled = false;
  Task* sleeper = nullptr;
  std::uint32_t signal = 0;  ///< What a real thread sleeps on.
};

}  // namespace reweave::engine

struct reweave_callback {
  reweave::engine::Job job;
  bool resettable = true;
  std::atomic<bool> finished = false;  ///< It is not resettable, and its job is gone.
  /// The program's, and one for each sleeper.
  std::atomic<std::uint32_t> references = 1;
  reweave::engine::Home home{};
  reweave_location made{};
  reweave::engine::Object* object = nullptr;  ///< Null if it was made outside.
  std::shared_ptr<reweave::engine::PendingCall> latest;
};

namespace reweave::engine {
namespace {

using Callback = reweave_callback;

struct CallbackObject : Object {
  static constexpr ObjectKind kKind = ObjectKind::timer;
};

/// The function's destructor is ordered after all that other tasks did with the callback.
void destroy_job(Callback& callback) {
  Task* const task = current_task();
  if (callback.object != nullptr && callback.home == home_of(task))
    order_acquire(*task, callback.object->order);
  callback.job.reset();
}

/// These two return whether the function is to be called.
bool await_in_bubble(Task& task, Callback& callback, PendingCall& call, Code code) {
  perform(task, {Op::inspect, callback.object, code});
  while (!call.cancelled && call.due > to_time(now())) {
    if (library().is_dropping_callbacks) return false;
    call.sleeper = &task;
    library().sleepers.push(task);
    park(task, {Op::sleep, callback.object, code}, {.deadline = to_virtual(call.due)});
    library().sleepers.remove(task);
    call.sleeper = nullptr;
    record_also(task, *callback.object, Access::read);
  }
  order_acquire(task, callback.object->order);
  return !call.cancelled;
}

bool await_on_thread(PendingCall& call) {
  BoundaryLock lock;
  while (!call.cancelled && call.due > real_now()) lock.sleep(call.signal, call.due);
  return !call.cancelled;
}

void spawn_sleeper(Callback& callback, std::shared_ptr<PendingCall> call, Code code) {
  callback.references.fetch_add(1, std::memory_order_relaxed);
  Job job(detail::make_job([own = detail::Callback(&callback), call = std::move(call), code] {
    Task* task = current_task();
    if (task != nullptr ? await_in_bubble(*task, *own, *call, code) : await_on_thread(*call)) {
      run_job(own->job);
      if (task != nullptr) order_release(*task, own->object->order);
    }
    if (own->resettable) return;
    own->finished = true;
    destroy_job(*own);
  }));
  if (callback.home != Home::outside) {
    start_job(current_task(), std::move(job), code);
  } else {
    const Uncontrolled uncontrolled;
    start_job(nullptr, std::move(job), code);
  }
}

std::shared_ptr<PendingCall> call_after(const Callback& callback, std::int64_t delay) {
  return std::make_shared<PendingCall>(
      PendingCall{Duration(Nanoseconds(delay)).after(now_in(callback.home))});
}

void announce_change(Callback& callback, std::string_view action, Code code) {
  Task* const task = current_task();
  if (callback.home == Home::outside) return;
  if (callback.home != home_of(task)) misuse_from_outside(action, describe("timer", {}, callback.made));
  perform(*task, {Op::set_timer, callback.object, code});
  order_release(*task, callback.object->order);
}

/// Returns the call that can still be changed, and wakes its sleeper to look at it again. Returns null if the
/// function has been launched, or the timer stopped.
PendingCall* wake_pending(const Callback& callback) {
  PendingCall* call = callback.latest.get();
  if (call->cancelled || call->due <= now_in(callback.home)) return nullptr;
  if (call->sleeper != nullptr) wake(*call->sleeper);
  if (callback.home == Home::outside) wake_threads(call->signal);
  return call;
}

}  // namespace

void drop_callbacks() {
  library().is_dropping_callbacks = true;
  for (Task* sleeper = library().sleepers.front(); sleeper != nullptr; sleeper = sleeper->next)
    wake(*sleeper);
}

}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

const reweave_error* reweave_callback_create(std::int64_t delay, reweave_job* job, bool resettable,
                                             reweave_location made, reweave_callback** result) try {
  Job owned(job);
  detail::Callback callback(new reweave_callback{
      .job = std::move(owned), .resettable = resettable, .home = home_of(current_task()), .made = made});
  if (callback->home != Home::outside) {
    callback->object = &make_object<CallbackObject>(callback.get());
    if (lane().order.detailed) {
      add_note(NoteKind::object_name, name_of_made("timer", made), {.object = callback->object->id});
    }
  }
  callback->latest = call_after(*callback, delay);
  spawn_sleeper(*callback, callback->latest, REWEAVE_CALLER);
  *result = callback.release();
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

void reweave_callback_release(reweave_callback* callback) {
  if (callback->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  destroy_job(*callback);
  delete callback;
}

const reweave_error* reweave_callback_reset(reweave_callback* callback, std::int64_t delay,
                                            bool* was_pending) try {
  if (!callback->resettable) misuse("reset of a timer that is not resettable");
  announce_change(*callback, "reset of", REWEAVE_CALLER);
  std::shared_ptr<PendingCall> next = call_after(*callback, delay);
  BoundaryLock lock(callback->home == Home::outside);
  PendingCall* const pending = wake_pending(*callback);
  *was_pending = pending != nullptr;
  if (pending != nullptr) {
    pending->due = next->due;
    return nullptr;
  }
  callback->latest = next;
  lock.unlock();
  spawn_sleeper(*callback, std::move(next), REWEAVE_CALLER);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_callback_stop(reweave_callback* callback, bool* was_pending) try {
  *was_pending = false;
  if (callback->finished) return nullptr;
  announce_change(*callback, "stop of", REWEAVE_CALLER);
  const BoundaryLock lock(callback->home == Home::outside);
  if (PendingCall* pending = wake_pending(*callback)) pending->cancelled = *was_pending = true;
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}
