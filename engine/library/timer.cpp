// The channels of timers and tickers.
#include <bit>

#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/library/channel.h"

namespace reweave::engine {
namespace {

bool is_reserved(const Channel& timer) {
  return timer.reserved_for != nullptr && timer.reserved_for->selection->taken == nullptr;
}

void fire(Timer& alarm) {
  const BoundaryLock lock(worker.tasks_waiting_outside != 0);
  update_timer(*static_cast<Channel*>(alarm.owner));
}

void start(Channel& timer, Duration delay) {
  timer.due = delay.after(now_in(timer.home));
  timer.period = delay;
  timer.running = true;
}

void check_period(Duration period) {
  if (period.value() == Nanoseconds::zero()) misuse("a Ticker's period must be positive");
}

/// A null `delay` stops the timer.
bool set_timer_channel(Channel* timer, const Duration* delay, Code code) {
  if (timer == nullptr) misuse("use of a timer that was moved from");
  Task* const task = current_task();
  check_access(*timer, task, delay != nullptr ? "reset of" : "stop of");
  if (delay != nullptr && timer->kind == Channel::Kind::ticker) check_period(*delay);
  if (task != nullptr) {
    ChannelObject& object = object_of(timer);
    perform(*task, {Op::set_timer, &object, code});
    check_alive(object);
    order_release(*task, object.order);
  }
  BoundaryLock lock(timer->is_outside() || worker.tasks_waiting_outside != 0);
  if (timer->is_outside()) drop_waiters_after_fork(*timer);
  deliver_reserved_tick(task, *timer);
  const bool was_running = std::exchange(timer->running, false);
  timer->due = Time::max();
  if (delay != nullptr) start(*timer, *delay);
  update_timer(*timer);
  lock.unlock();
  if (task != nullptr && delay != nullptr && delay->value() == Nanoseconds::zero()) {
    note_progress();
    resume(*task, code);
  }
  return was_running;
}

}  // namespace

bool timer_is_ready(const Channel& timer) { return timer.due <= now_in(timer.home) && !is_reserved(timer); }

Word take_tick(Channel& timer) {
  const Time tick = timer.due;
  timer.reserved_for = nullptr;
  if (timer.kind == Channel::Kind::ticker) {
    const Nanoseconds late = now_in(timer.home) - tick;
    const Nanoseconds period = timer.period.value();
    timer.due = timer.period.after(late < period ? tick : tick + (late - late % period));
  } else {
    timer.due = Time::max();
    timer.running = false;
  }
  return std::bit_cast<Word>(tick);
}

void update_timer(Channel& timer) {
  Waiter* waiter = timer.receivers.front;
  if (timer.is_outside()) {
    for (; waiter != nullptr; waiter = waiter->next) wake_threads(waiter->selection->signal);
    return;
  }
  if (is_reserved(timer)) return;
  while (waiter != nullptr && waiter->selection->taken != nullptr) waiter = waiter->next;
  if (waiter != nullptr && timer.due > to_time(now())) {
    arm(timer.alarm, to_virtual(timer.due));
    return;
  }
  if (timer.alarm.armed()) disarm(timer.alarm);
  if (waiter == nullptr) return;
  timer.reserved_for = waiter;
  waiter->selection->has_reserved_tick = true;
  wake(*waiter->selection->task);
}

void deliver_reserved_tick(Task* task, Channel& timer) {
  if (!is_reserved(timer)) return;
  Waiter& waiter = *timer.reserved_for;
  waiter.clause->value = take_tick(timer);
  claim(task, waiter);
}

}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

const reweave_error* reweave_timer_create(std::int64_t delay, bool repeats, reweave_location made,
                                          Channel** result) try {
  if (repeats) check_period(Nanoseconds(delay));
  Channel& timer = make_channel(0, nullptr, {}, made);
  timer.kind = repeats ? Channel::Kind::ticker : Channel::Kind::timer;
  timer.alarm.fire = fire;
  timer.alarm.owner = &timer;
  start(timer, Nanoseconds(delay));
  if (Task* task = current_task()) {
    add_trait(trait::kUsedTimers);
    order_release(*task, object_of(&timer).order);
  }
  *result = &timer;
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_timer_reset(Channel* timer, std::int64_t delay, bool* was_pending) try {
  const Duration duration = Nanoseconds(delay);
  *was_pending = set_timer_channel(timer, &duration, REWEAVE_CALLER);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_timer_stop(Channel* timer, bool* was_pending) try {
  *was_pending = set_timer_channel(timer, nullptr, REWEAVE_CALLER);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}
