#include "engine/kernel/fd/timer_file.h"

#include <sys/timerfd.h>

#include <cerrno>
#include <cstring>

#include "engine/core/observer.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/time/interval_timer.h"

namespace reweave::engine {

struct TimerFile : IntervalTimer {
  using IntervalTimer::IntervalTimer;
};

namespace {

void expire_timer_file(Timer& timer) {
  const auto& description = *static_cast<Description*>(timer.owner);
  run_in_holder(description, [](int fd) {
    const std::uint64_t one = 1;
    raw_syscall(SYS_write, fd, &one, sizeof one);
  });
  notify(*description.link);
}

}  // namespace

long make_timer_file(const Call& call) {
  const auto clock = call.get<clockid_t>(0);
  const int flags = call.get<int>(1);
  const bool known = clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME ||
                     clock == CLOCK_REALTIME_ALARM || clock == CLOCK_BOOTTIME_ALARM;
  if (!known || (flags & ~(TFD_NONBLOCK | TFD_CLOEXEC)) != 0) return -EINVAL;
  const long fd = adopt(call, raw_syscall(SYS_eventfd2, 0, flags), FileKind::timer, "timerfd");
  if (Description* description = find_description(static_cast<int>(fd))) {
    description->timer = &make_for_run<TimerFile>(expire_timer_file, description);
    description->on_close = [](Task& /*task*/, Description& closed) { closed.timer->stop(); };
  }
  return fd;
}

long set_timer_file(const Call& call) {
  Description* description = step_on(call, Op::set_timer, call.fd());
  if (description == nullptr || description->timer == nullptr) return call.pass_on();
  const int flags = call.get<int>(1);
  const itimerspec setting = *call.get<const itimerspec*>(2);
  if ((flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET)) != 0 || !IntervalTimer::is_valid(setting))
    return -EINVAL;
  if (auto* old = call.get<itimerspec*>(3)) *old = description->timer->get();
  std::uint64_t unread = 0;
  if (ready_events(call.fd(), POLLIN) != 0) raw_syscall(SYS_read, call.fd(), &unread, sizeof unread);
  order_release(call.task, description->written);
  description->timer->set(setting, (flags & TFD_TIMER_ABSTIME) != 0);
  notify(call.task, *description->link);
  return 0;
}

long get_timer_file(const Call& call) {
  const Description* description = step_on(call, Op::inspect, call.fd());
  if (description == nullptr || description->timer == nullptr) return call.pass_on();
  *call.get<itimerspec*>(1) = description->timer->get();
  return 0;
}

void count_expirations(Description& description, void* buffer) {
  const std::uint64_t count = description.timer->collect();
  std::memcpy(buffer, &count, sizeof count);
}

}  // namespace reweave::engine
