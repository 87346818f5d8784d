// after_func. The task that will call the function is spawned when the timer is set, and sleeps until it is
// due. So it has a name that does not depend on the schedule, and everything before the call of after_func
// is ordered before the function. Outside a bubble a thread does the same.
#include <memory>

#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/library/boundary.h"
#include "engine/library/tasks.h"
#include "reweave/timer.h"

namespace reweave::engine {

/// One coming call of the function.
struct Appointment {
  Time due;
  bool cancelled = false;
  Task* sleeper = nullptr;
  std::uint32_t signal = 0;  ///< What a real thread sleeps on.
};

}  // namespace reweave::engine

struct reweave::detail::Callback {
  std::unique_ptr<Job> job;
  engine::Home home{};
  Location made{};
  engine::Object* object = nullptr;  ///< Null if it was made outside.
  std::shared_ptr<engine::Appointment> latest;

  Callback() = default;
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;

  /// The last of its users destroys the function, after all that the others did with it.
  ~Callback() {
    engine::Task* task = engine::current_task();
    if (object != nullptr && home == engine::home_of(task)) engine::order_acquire(*task, object->order);
  }
};

namespace reweave::engine {
namespace {

using detail::Callback;

struct CallbackObject : Object {
  static constexpr ObjectKind kKind = ObjectKind::timer;
};

/// A sleeper is queued here so that it can be sent away when the body returns.
constinit TaskQueue sleepers;
constinit bool dropping = false;

void keep_callbacks() { dropping = false; }
REWEAVE_HOOK(run_start, keep_callbacks);

bool await_in_bubble(Task& task, Callback& callback, Appointment& appointment, Code code) {
  perform(task, {Op::inspect, callback.object, code});
  while (!appointment.cancelled && appointment.due > to_time(now())) {
    if (dropping) return false;
    appointment.sleeper = &task;
    sleepers.push(task);
    park(task, {Op::sleep, callback.object, code}, {.deadline = to_virtual(appointment.due)});
    sleepers.remove(task);
    appointment.sleeper = nullptr;
    record_also(task, *callback.object, Access::read);
  }
  order_acquire(task, callback.object->order);
  return !appointment.cancelled;
}

bool await_on_thread(Appointment& appointment) {
  BoundaryLock lock;
  while (!appointment.cancelled && appointment.due > real_now())
    lock.sleep(appointment.signal, appointment.due);
  return !appointment.cancelled;
}

void send_caller(const std::shared_ptr<Callback>& callback, std::shared_ptr<Appointment> appointment,
                 Code code) {
  auto job = detail::make_job([callback, own = std::move(appointment), code] {
    Task* task = current_task();
    if (task != nullptr ? await_in_bubble(*task, *callback, *own, code) : await_on_thread(*own)) {
      callback->job->run();
      if (task != nullptr) order_release(*task, callback->object->order);
    }
  });
  if (callback->home != Home::outside) {
    start_job(current_task(), std::move(job), code);
  } else {
    const Uncontrolled uncontrolled;
    start_job(nullptr, std::move(job), code);
  }
}

void announce_change(Callback& callback, std::string_view action, Code code) {
  Task* const task = current_task();
  if (callback.home == Home::outside) return;
  if (callback.home != home_of(task)) trespass(action, describe("timer", {}, callback.made));
  perform(*task, {Op::set_timer, callback.object, code});
  order_release(*task, callback.object->order);
}

/// The appointment that can still be changed, with its sleeper roused to look at it again. Null if the
/// function has been launched, or the timer stopped.
Appointment* rouse_pending(const Callback& callback) {
  Appointment* appointment = callback.latest.get();
  if (appointment->cancelled || appointment->due <= now_in(callback.home)) return nullptr;
  if (appointment->sleeper != nullptr) wake(*appointment->sleeper);
  if (callback.home == Home::outside) nudge(appointment->signal);
  return appointment;
}

}  // namespace

void drop_callbacks() {
  dropping = true;
  for (Task* sleeper = sleepers.front(); sleeper != nullptr; sleeper = sleeper->next) wake(*sleeper);
}

}  // namespace reweave::engine

namespace reweave::detail {

std::shared_ptr<Callback> make_callback(Duration delay, std::unique_ptr<Job> job, const Location& made) {
  auto callback = std::make_shared<Callback>();
  callback->job = std::move(job);
  callback->home = engine::home_of(engine::current_task());
  callback->made = made;
  if (callback->home != engine::Home::outside) {
    callback->object = &engine::make_object<engine::CallbackObject>(callback.get());
    if (engine::lane().order.detailed) {
      engine::add_note(NoteKind::object_name, engine::describe("timer", {}, made),
                       {.object = callback->object->id});
    }
  }
  auto first =
      std::make_shared<engine::Appointment>(engine::Appointment{delay.after(engine::now_in(callback->home))});
  callback->latest = first;
  engine::send_caller(callback, std::move(first), REWEAVE_CALLER);
  return callback;
}

bool reset_callback(const std::shared_ptr<Callback>& callback, Duration delay) {
  engine::announce_change(*callback, "reset of", REWEAVE_CALLER);
  auto next =
      std::make_shared<engine::Appointment>(engine::Appointment{delay.after(engine::now_in(callback->home))});
  engine::BoundaryLock lock(callback->home == engine::Home::outside);
  if (engine::Appointment* pending = engine::rouse_pending(*callback)) {
    pending->due = next->due;
    return true;
  }
  callback->latest = next;
  lock.unlock();
  engine::send_caller(callback, std::move(next), REWEAVE_CALLER);
  return false;
}

bool stop_callback(Callback& callback) {
  engine::announce_change(callback, "stop of", REWEAVE_CALLER);
  const engine::BoundaryLock lock(callback.home == engine::Home::outside);
  engine::Appointment* pending = engine::rouse_pending(callback);
  if (pending != nullptr) pending->cancelled = true;
  return pending != nullptr;
}

}  // namespace reweave::detail
