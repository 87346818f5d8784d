#include "engine/kernel/signal/timers.h"

#include <sys/time.h>

#include <cerrno>
#include <climits>

#include "engine/core/baton.h"
#include "engine/core/lifecycle.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/signal/signals.h"
#include "engine/kernel/thread/threads.h"
#include "engine/kernel/time/interval_timer.h"
#include "engine/kernel/time/time.h"

namespace reweave::engine {
namespace {

void fire(Timer& fired);

struct ProgramTimer : Object, SignalSource {
  static constexpr ObjectKind kKind = ObjectKind::timer;

  IntervalTimer timer{fire, this};
  ProcessEntry* process = this_process().entry;  ///< Null stands for the first.
  sigevent event{};
  int id = -1;  ///< Negative for the alarm.
  int overruns = 0;
};

}  // namespace

struct ProgramTimers {
  /// By ID. Null once deleted.
  Vector<ProgramTimer*> timers;
  std::array<ProgramTimer*, ITIMER_PROF + 1> alarms{};
};

namespace {

ProgramTimers& program_timers() { return *this_process().program_timers; }

void count_overruns(SignalSource& source, siginfo_t& info) {
  auto& timer = static_cast<ProgramTimer&>(source);
  timer.overruns = static_cast<int>(std::clamp<std::uint64_t>(timer.timer.collect(), 1, INT_MAX) - 1);
  if (timer.id >= 0) info.si_overrun = timer.overruns;
}

void start_notifier(ProgramTimer& timer) {
  const auto entry = [](Task& task) {
    auto& own = *static_cast<ProgramTimer*>(task.argument);
    order_acquire(task, own.order);
    own.event.sigev_notify_function(own.event.sigev_value);
  };
  Task& task =
      create_task(bubble().running, entry, reinterpret_cast<Code>(timer.event.sigev_notify_function));
  task.argument = &timer;
  task.detached = true;
  thread_state(task).blocked = ~kUnblockable;
  timer.timer.collect();
}

void expire(ProgramTimer& timer) {
  const int how = timer.event.sigev_notify;
  if (how == SIGEV_THREAD) start_notifier(timer);
  Task* target = how == SIGEV_THREAD_ID ? task_with_thread_id(timer.event._sigev_un._tid) : nullptr;
  if (how != SIGEV_SIGNAL && target == nullptr) return;
  siginfo_t info{};
  info.si_signo = timer.event.sigev_signo;
  info.si_code = timer.id < 0 ? SI_KERNEL : SI_TIMER;
  info.si_timerid = std::max(timer.id, 0);
  info.si_value = timer.event.sigev_value;
  timer.on_taken = count_overruns;
  post_signal(target, info, &timer);
}

void fire(Timer& fired) {
  auto* timer = static_cast<ProgramTimer*>(fired.owner);
  run_in(timer->process == nullptr && has_process_table() ? &first_process() : timer->process,
         [timer] { expire(*timer); });
}

itimerspec set(Task& task, ProgramTimer& timer, const itimerspec& setting, bool absolute) {
  const itimerspec old = timer.timer.get();
  order_release(task, timer.order);
  if (timer.id >= 0) withdraw_signals(timer);
  timer.timer.set(setting, absolute);
  return old;
}

timespec exact(const timeval& time) { return {time.tv_sec, time.tv_usec * 1000}; }
timeval rough(const timespec& time) { return {time.tv_sec, time.tv_nsec / 1000}; }

}  // namespace

long use_alarm(const Call& call) {
  const int which = call.number == SYS_alarm ? ITIMER_REAL : call.get<int>(0);
  if (which < ITIMER_REAL || which > ITIMER_PROF) return -EINVAL;
  ProgramTimer*& kept = program_timers().alarms[static_cast<std::size_t>(which)];
  if (kept == nullptr) kept = &make_object<ProgramTimer>(nullptr);
  ProgramTimer& alarm = *kept;
  alarm.event.sigev_notify = which == ITIMER_REAL ? SIGEV_SIGNAL : SIGEV_NONE;
  alarm.event.sigev_signo = SIGALRM;
  perform(call.task, {call.number == SYS_getitimer ? Op::inspect : Op::set_timer, &alarm, call.code});
  if (call.number == SYS_alarm) {
    const timespec left = set(call.task, alarm, {{}, {call.get<unsigned>(0), 0}}, false).it_value;
    return left.tv_sec + (left.tv_nsec >= 500'000'000 || (left.tv_sec == 0 && left.tv_nsec > 0) ? 1 : 0);
  }
  itimerspec old = alarm.timer.get();
  if (call.number == SYS_setitimer) {
    const itimerval given = call.words[1] != 0 ? *call.get<const itimerval*>(1) : itimerval{};
    const itimerspec setting{exact(given.it_interval), exact(given.it_value)};
    if (!IntervalTimer::is_valid(setting)) return -EINVAL;
    old = set(call.task, alarm, setting, false);
  }
  if (auto* out = call.get<itimerval*>(call.number == SYS_setitimer ? 2 : 1))
    *out = {rough(old.it_interval), rough(old.it_value)};
  return 0;
}

long make_timer(clockid_t clock, const sigevent* event, int* id) {
  sigevent wanted{};
  wanted.sigev_signo = SIGALRM;
  wanted.sigev_value.sival_int = static_cast<int>(program_timers().timers.size());
  if (event != nullptr) wanted = *event;
  const int how = wanted.sigev_notify;
  const bool signals = how == SIGEV_SIGNAL || how == SIGEV_THREAD_ID;
  if (clock > CLOCK_TAI || (!signals && how != SIGEV_NONE && how != SIGEV_THREAD)) return -EINVAL;
  if (signals && (wanted.sigev_signo < 1 || wanted.sigev_signo > kLastSignal)) return -EINVAL;
  if (how == SIGEV_THREAD_ID && task_with_thread_id(wanted._sigev_un._tid) == nullptr) return -EINVAL;
  if (counts_cpu_time(clock)) wanted.sigev_notify = SIGEV_NONE;
  auto& timer = make_object<ProgramTimer>(nullptr);
  timer.event = wanted;
  *id = timer.id = static_cast<int>(program_timers().timers.size());
  program_timers().timers.push(&timer);
  return 0;
}

long use_timer(const Call& call) {
  const auto id = call.get<std::uint32_t>(0);
  if (id >= program_timers().timers.size() || program_timers().timers[id] == nullptr) return -EINVAL;
  ProgramTimer& timer = *program_timers().timers[id];
  const bool changes = call.number == SYS_timer_settime || call.number == SYS_timer_delete;
  perform(call.task, {changes ? Op::set_timer : Op::inspect, &timer, call.code});
  if (program_timers().timers[id] == nullptr) return -EINVAL;
  if (call.number == SYS_timer_getoverrun) return timer.overruns;
  if (call.number == SYS_timer_gettime) {
    *call.get<itimerspec*>(1) = timer.timer.get();
  } else if (call.number == SYS_timer_delete) {
    set(call.task, timer, {}, false);
    program_timers().timers[id] = nullptr;
  } else {
    const auto* setting = call.get<const itimerspec*>(2);
    if (setting == nullptr || !IntervalTimer::is_valid(*setting)) return -EINVAL;
    const itimerspec old = set(call.task, timer, *setting, (call.get<int>(1) & TIMER_ABSTIME) != 0);
    if (auto* out = call.get<itimerspec*>(3)) *out = old;
  }
  return 0;
}

void stop_timers(const Process& process, bool keeps_alarms) {
  ProgramTimers* own = process.program_timers.if_made();
  if (own == nullptr) return;
  for (ProgramTimer* timer : own->timers) {
    if (timer != nullptr) timer->timer.stop();
  }
  own->timers.clear();
  for (ProgramTimer* alarm : own->alarms) {
    if (alarm != nullptr && !keeps_alarms) alarm->timer.stop();
  }
}

}  // namespace reweave::engine
