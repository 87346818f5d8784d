#include "engine/kernel/time/time.h"

#include <sys/time.h>

#include <algorithm>
#include <cerrno>

#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/platform/fiber.h"
#include "engine/platform/processor.h"
#include "engine/protocol/hash.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {

/// How often each place in the code has read the clock. The depth of the stack tells apart the callers of
/// a wrapper, such as std::chrono's `now`.
struct ClockPlaces {
  struct Counts {
    std::uint32_t steps;
    std::uint32_t listed;
  };

  Map<Counts> counts;
  std::uint64_t step_of_last_reading = UINT64_MAX;
  VirtualTime last_coarse_reading = VirtualTime::min();
};

namespace {

/// Beyond these a place is taken for a loop, whose further readings would only lengthen the run.
constexpr std::uint32_t kMostStepsAtPlace = 8;
constexpr std::uint32_t kMostListedAtPlace = 16;

ClockPlaces::Counts& counts_at(const Task& task, Code code) {
  const std::uint64_t depth = task.fiber->stack_high - stack_pointer();
  return (*this_run().clock_places).counts[hash_words(reinterpret_cast<std::uint64_t>(code), depth)];
}

bool tells_time_of_day(clockid_t clock) {
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_REALTIME_ALARM ||
         clock == CLOCK_TAI;
}

/// A task is held up only at a step, so code that times a computation needs one between its two readings.
void allow_lateness_since_last_reading(Task& task, Code code) {
  if (settings().clock != Clock::loaded || settings().without.has(Variation::lateness)) return;
  ClockPlaces& places = *this_run().clock_places;
  if (places.step_of_last_reading == lane().outcome.steps) {
    if (std::uint32_t& steps = counts_at(task, code).steps; steps < kMostStepsAtPlace) {
      ++steps;
      perform(task, {Op::reread_clock, nullptr, code});
    }
  }
  places.step_of_last_reading = lane().outcome.steps;
}

/// The search aims the start of a second or a day between two of these.
void list_reading(const Task& task, VirtualTime time, Code code) {
  auto& readings = lane().clock_readings;
  if (readings.size == readings.items.size()) return;
  std::uint32_t& listed = counts_at(task, code).listed;
  if (listed == kMostListedAtPlace) return;
  ++listed;
  readings.push({time, lane().order.detailed ? capture_stack() : StackId::none});
  // A file's date lies in the past.
  for (std::size_t at = readings.size - 1; at != 0 && readings.items[at - 1].time > time; --at)
    std::swap(readings.items[at - 1], readings.items[at]);
}

bool is_a_clock(clockid_t clock) {
  constexpr clockid_t kRetired = 10;  // Once CLOCK_SGI_CYCLE.
  // A negative ID names a CPU clock, of one of the three kinds that its low bits count.
  return clock < 0 ? (clock & 3) != 3 : clock <= CLOCK_TAI && clock != kRetired;
}

}  // namespace

timespec time_on(Task& task, clockid_t clock, Code code) {
  allow_lateness_since_last_reading(task, code);
  const VirtualTime time = read_clock(task, code);
  if (varies(Variation::time_of_day) && tells_time_of_day(clock)) list_reading(task, time, code);
  if (clock == CLOCK_REALTIME_COARSE) (*this_run().clock_places).last_coarse_reading = time;
  return to_absolute(time);
}

void note_date_seen(const Task& task, VirtualTime date, Code code) {
  if (varies(Variation::time_of_day)) list_reading(task, date, code);
}

VirtualTime last_coarse_reading() { return (*this_run().clock_places).last_coarse_reading; }

int get_clock_time(Task& task, clockid_t clock, timespec& time, Code code) {
  if (!is_a_clock(clock)) return EINVAL;
  if (!counts_cpu_time(clock)) {
    time = time_on(task, clock, code);
    return 0;
  }
  read_clock(task, code);
  // Each reading costs a little, so that a loop which works and sleeps until it has used some CPU time ends.
  time = to_timespec(this_run().clock.cpu_time += std::chrono::microseconds(1));
  return 0;
}

long get_clock_resolution(const Call& call) {
  // A thread's own clock is named by an ID, which the kernel does not know of a task.
  const auto clock = call.get<clockid_t>(0);
  return raw_syscall(SYS_clock_getres, clock < 0 ? CLOCK_THREAD_CPUTIME_ID : clock, call.words[1]);
}

int sleep_on(Task& task, clockid_t clock, int flags, const timespec& time, timespec* left, Code code) {
  cancellation_point(task);
  if (time.tv_sec < 0 || !has_valid_nanoseconds(time)) return EINVAL;
  if (!is_a_clock(clock) || clock == CLOCK_THREAD_CPUTIME_ID) return EINVAL;
  if (clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_MONOTONIC_COARSE)
    return EOPNOTSUPP;
  const bool absolute = (flags & TIMER_ABSTIME) != 0;
  const VirtualTime deadline = absolute ? deadline_at(time) : deadline_after(time);
  // A sleep of no length neither blocks nor moves the clock, but a loop of them is a spin.
  if (deadline <= now()) {
    read_clock(task, code);
    return 0;
  }
  for (;;) {
    park_interruptibly(task, {Op::sleep, nullptr, code}, {.deadline = deadline});
    if (!task.interrupted) [[likely]]
      return 0;
    cancellation_point(task);
    const bool is_over = deadline <= now();
    const timespec rest = deadline == kNever ? time : to_timespec(deadline - now());
    const Handled handled = handle_interruptions(task);
    if (is_over) return 0;
    if (handled == Handled::nothing) continue;
    if (left != nullptr && !absolute) *left = rest;
    record({.kind = EventKind::handler, .flags = raw(HandlerStage::break_call), .task = task.id});
    return EINTR;
  }
}

long tell_time(const Call& call) {
  if (call.number == SYS_clock_gettime)
    return -get_clock_time(call.task, call.get<clockid_t>(0), *call.get<timespec*>(1), call.code);
  const timespec time =
      time_on(call.task, call.number == SYS_time ? CLOCK_REALTIME_COARSE : CLOCK_REALTIME, call.code);
  if (call.number == SYS_time) {
    if (auto* out = call.get<time_t*>(0)) *out = time.tv_sec;
    return time.tv_sec;
  }
  if (auto* out = call.get<timeval*>(0)) *out = {time.tv_sec, time.tv_nsec / 1000};
  if (auto* zone = call.get<struct timezone*>(1)) *zone = {};
  return 0;
}

long sleep_in_call(const Call& call) {
  if (call.number == SYS_nanosleep)
    return -sleep_on(call.task, CLOCK_MONOTONIC, 0, *call.get<timespec*>(0), call.get<timespec*>(1),
                     call.code);
  return -sleep_on(call.task, call.get<clockid_t>(0), call.get<int>(1), *call.get<timespec*>(2),
                   call.get<timespec*>(3), call.code);
}

VirtualTime deadline_in_milliseconds(int timeout) {
  return timeout < 0 ? kNever : deadline_after(std::chrono::milliseconds(timeout));
}

bool read_timeout(const timespec* timeout, VirtualTime& deadline) {
  if (timeout != nullptr && (timeout->tv_sec < 0 || !has_valid_nanoseconds(*timeout))) return false;
  deadline = timeout != nullptr ? deadline_after(*timeout) : kNever;
  return true;
}

}  // namespace reweave::engine
