// The channels of timers and tickers.
#include "reweave/timer.h"

#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/library/channel.h"

namespace reweave::engine {
namespace {

bool is_promised(const Channel& timer) {
  return timer.promised_to != nullptr && timer.promised_to->selection->taken == nullptr;
}

void fire(Timer& alarm) {
  const BoundaryLock lock(tasks_waiting_outside != 0);
  tend_timer(*static_cast<Channel*>(alarm.owner));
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
bool set(Channel* timer, const Duration* delay, Code code) {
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
  BoundaryLock lock(timer->is_outside() || tasks_waiting_outside != 0);
  if (timer->is_outside()) forget_vanished_threads(*timer);
  keep_promise(task, *timer);
  const bool was_running = std::exchange(timer->running, false);
  timer->due = Time::max();
  if (delay != nullptr) start(*timer, *delay);
  tend_timer(*timer);
  lock.unlock();
  if (task != nullptr && delay != nullptr && delay->value() == Nanoseconds::zero()) {
    note_progress();
    resume(*task, code);
  }
  return was_running;
}

}  // namespace

bool timer_is_ready(const Channel& timer) { return timer.due <= now_in(timer.home) && !is_promised(timer); }

Word take_tick(Channel& timer) {
  const Time tick = timer.due;
  timer.promised_to = nullptr;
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

void tend_timer(Channel& timer) {
  Waiter* waiter = timer.receivers.front;
  if (timer.is_outside()) {
    for (; waiter != nullptr; waiter = waiter->next) nudge(waiter->selection->signal);
    return;
  }
  if (is_promised(timer)) return;
  while (waiter != nullptr && waiter->selection->taken != nullptr) waiter = waiter->next;
  if (waiter != nullptr && timer.due > to_time(now())) {
    arm(timer.alarm, to_virtual(timer.due));
    return;
  }
  if (timer.alarm.armed()) disarm(timer.alarm);
  if (waiter == nullptr) return;
  timer.promised_to = waiter;
  waiter->selection->promised = true;
  wake(*waiter->selection->task);
}

void keep_promise(Task* task, Channel& timer) {
  if (!is_promised(timer)) return;
  Waiter& waiter = *timer.promised_to;
  waiter.clause->value = take_tick(timer);
  claim(task, waiter);
}

}  // namespace reweave::engine

namespace reweave::detail {

Channel* make_timer(Duration delay, bool repeats, const Location& made) {
  if (repeats) engine::check_period(delay);
  Channel* timer = make_channel(0, nullptr, {}, made);
  timer->kind = repeats ? Channel::Kind::ticker : Channel::Kind::timer;
  timer->alarm.fire = engine::fire;
  timer->alarm.owner = timer;
  engine::start(*timer, delay);
  if (engine::Task* task = engine::current_task()) {
    engine::add_trait(trait::kUsedTimers);
    engine::order_release(*task, engine::object_of(timer).order);
  }
  return timer;
}

bool reset_timer(Channel* timer, Duration delay) { return engine::set(timer, &delay, REWEAVE_CALLER); }

bool stop_timer(Channel* timer) { return engine::set(timer, nullptr, REWEAVE_CALLER); }

}  // namespace reweave::detail
