// Interposes the clocks, the sleeps and sched_yield.
#include <sched.h>
#include <sys/time.h>
#include <sys/timeb.h>
#include <unistd.h>

#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/interpose/deadline.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/host/role.h"
#include "engine/kernel/time/time.h"
#include "engine/platform/real.h"

using namespace reweave;
using namespace reweave::engine;

namespace {

timespec time_for(Task* task, Code code, clockid_t clock = CLOCK_REALTIME) {
  return task != nullptr ? time_on(*task, clock, code) : time_before_serving();
}

Task* sleeping_task() {
  if (current_task() == nullptr) note_sleep_outside();
  return current_task();
}

}  // namespace

REWEAVE_INTERPOSER int clock_gettime(clockid_t clock, timespec* time) noexcept {
  Task* task = current_task();
  if (task == nullptr) {
    if (read_wrapper_clock(clock, *time)) return 0;
    if (counts_cpu_time(clock) || !is_about_to_serve()) return REAL(clock_gettime)(clock, time);
    *time = time_before_serving();
    return 0;
  }
  return with_errno(get_clock_time(*task, clock, *time, REWEAVE_CALLER));
}

REWEAVE_INTERPOSER int gettimeofday(timeval* time, void* zone) noexcept {
  Task* task = current_task();
  if (task == nullptr && !is_about_to_serve()) return REAL(gettimeofday)(time, zone);
  if (zone != nullptr) *static_cast<struct timezone*>(zone) = {};
  const timespec exact = time_for(task, REWEAVE_CALLER);
  // The header forbids a null `time`, but Linux takes one.
  if (timeval* const volatile out = time) *out = {exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

REWEAVE_INTERPOSER time_t time(time_t* out) noexcept {
  Task* task = current_task();
  if (task == nullptr && !is_about_to_serve()) return REAL(time)(out);
  const time_t seconds = time_for(task, REWEAVE_CALLER, CLOCK_REALTIME_COARSE).tv_sec;
  if (out != nullptr) *out = seconds;
  return seconds;
}

REWEAVE_INTERPOSER int ftime(timeb* out) {
  timeval time{};
  gettimeofday(&time, nullptr);
  *out = {.time = time.tv_sec, .millitm = static_cast<unsigned short>(time.tv_usec / 1000)};
  return 0;
}

REWEAVE_INTERPOSER int timespec_get(timespec* time, int base) noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(timespec_get)(time, base);
  if (base != TIME_UTC) return 0;
  *time = time_on(*task, CLOCK_REALTIME, REWEAVE_CALLER);
  return base;
}

REWEAVE_INTERPOSER clock_t clock() noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(clock)();
  timespec used{};
  get_clock_time(*task, CLOCK_PROCESS_CPUTIME_ID, used, REWEAVE_CALLER);
  return used.tv_sec * CLOCKS_PER_SEC + used.tv_nsec / 1000;
}

REWEAVE_INTERPOSER int nanosleep(const timespec* time, timespec* left) {
  Task* task = sleeping_task();
  if (task == nullptr) return REAL(nanosleep)(time, left);
  return with_errno(sleep_on(*task, CLOCK_MONOTONIC, 0, *time, left, REWEAVE_CALLER));
}

REWEAVE_INTERPOSER int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  Task* task = sleeping_task();
  if (task == nullptr) return REAL(clock_nanosleep)(clock, flags, time, left);
  return sleep_on(*task, clock, flags, *time, left, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int usleep(useconds_t time) {
  Task* task = sleeping_task();
  if (task == nullptr) return REAL(usleep)(time);
  const timespec exact = to_timespec(std::chrono::microseconds(time));
  return with_errno(sleep_on(*task, CLOCK_MONOTONIC, 0, exact, nullptr, REWEAVE_CALLER));
}

REWEAVE_INTERPOSER unsigned sleep(unsigned time) {
  Task* task = sleeping_task();
  if (task == nullptr) return REAL(sleep)(time);
  timespec left{};
  with_errno(sleep_on(*task, CLOCK_MONOTONIC, 0, {time, 0}, &left, REWEAVE_CALLER));
  return static_cast<unsigned>(left.tv_sec);
}

REWEAVE_INTERPOSER int sched_yield() noexcept {
  Task* task = current_task();
  if (task == nullptr) return REAL(sched_yield)();
  spin(*task, Op::yield, REWEAVE_CALLER);
  return 0;
}
