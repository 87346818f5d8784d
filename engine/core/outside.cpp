#include "engine/core/outside.h"

#include <algorithm>
#include <cerrno>

#include "engine/base/text.h"
#include "engine/core/baton.h"
#include "engine/core/descendants.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

using std::chrono::microseconds;

/// A child process that computes or sleeps is given as long as a task that does.
constexpr int kMostTimeoutsForWork = 10;

constexpr Nanoseconds kPauseForChildren = std::chrono::milliseconds(2);

/// A program that signals a stuck child again and again must still come to an end.
constexpr int kMostRenewals = 32;

}  // namespace

struct OutsideWaits {
  long descendants_ticks = 0;
  /// Real time spent waiting since the outside last woke a task.
  Nanoseconds silence{};
  /// How many hang timeouts the present silence may last.
  int timeouts_allowed = 1;
  int renewals = 0;
  /// By how much the clock has passed spinning tasks since the children were last given time, and in all.
  Nanoseconds lead_over_children{};
  Nanoseconds given_to_children{};
  Vector<pollfd> watched;
  Vector<Task*> found;

  const Text* uncontrolled_wake = nullptr;
};

namespace {

OutsideWaits& outside_waits() { return *this_run().outside_waits; }

Nanoseconds pause_after(Nanoseconds spent) {
  return std::clamp<Nanoseconds>(spent / 4, microseconds(20), microseconds(2000));
}

/// Call when a wait has lasted `timeouts` hang timeouts. Returns whether it deserves one more.
bool may_wait_longer(std::int64_t timeouts) {
  if (is_preparation() || lane().peers_may_act) return true;
  if (!this_run().has_forked || settings().clock == Clock::strict || timeouts >= kMostTimeoutsForWork)
    return false;
  // A sleeping child is waited for only if the run would otherwise be a hang.
  return descendants_are_working(outside_waits().descendants_ticks) ||
         (next_deadline() == kNever && a_descendant_sleeps());
}

void end_silence() {
  outside_waits().silence = {};
  outside_waits().timeouts_allowed = 1;
}

void wake_from_outside(Task& task) {
  end_silence();
  add_trait(trait::kHeardOutside);
  bubble().waker = Waker::outside;
  wake(task, Woken::by_outside);
  bubble().waker = Waker::task;
}

bool find_ready(std::span<Task* const> tasks) {
  const Uncontrolled uncontrolled;
  outside_waits().found.clear();
  for (Task* task : tasks) {
    if (run_in(task->process, [task] { return task->outside->ready(); })) outside_waits().found.push(task);
  }
  return !outside_waits().found.empty();
}

/// Sleeps until one of the tasks is in `found`, or for `limit`. Returns the time that it took.
Nanoseconds wait_for_any(std::span<Task* const> tasks, Nanoseconds limit) {
  bool must_poll = false;
  bool can_come = false;
  outside_waits().watched.clear();
  for (Task* task : tasks) {
    if (run_in(task->process, [task] { return task->outside->silent(); })) continue;
    can_come = true;
    if (!is_local(*task)) {
      must_poll = true;
      continue;
    }
    must_poll |= task->outside->descriptors().empty();
    for (const pollfd& descriptor : task->outside->descriptors()) outside_waits().watched.push(descriptor);
  }
  if (!can_come) return limit;

  lane().phase = Phase::waiting_outside;
  const Nanoseconds start = real_time();
  Nanoseconds spent{};
  while (spent < limit) {
    timespec time = to_timespec(must_poll ? std::min(pause_after(spent), limit - spent) : limit - spent);
    raw_syscall(SYS_ppoll, outside_waits().watched.begin(), outside_waits().watched.size(), &time, nullptr,
                0);
    spent = real_time() - start;
    if (find_ready(tasks)) break;
  }
  ++lane().heartbeat;
  lane().phase = Phase::running;
  return std::min(spent, limit);
}

/// wait_for_any, on all the external waits, until the silence has lasted as long as it may.
Nanoseconds wait_out_silence(Nanoseconds limit) {
  for (Nanoseconds spent{};; ++outside_waits().timeouts_allowed) {
    const Nanoseconds allowed =
        settings().hang_timeout * outside_waits().timeouts_allowed - outside_waits().silence;
    if (allowed <= Nanoseconds::zero()) return spent;
    const Nanoseconds part = wait_for_any(bubble().external, std::min(allowed, limit - spent));
    outside_waits().silence += part;
    spent += part;
    if (!outside_waits().found.empty() || part < allowed ||
        !may_wait_longer(outside_waits().timeouts_allowed))
      return spent;
  }
}

}  // namespace

bool Picker::consult_outside(bool idle) {
  if (!find_ready(bubble().external) && idle) {
    const bool follows = settings().clock != Clock::strict && !bubble().closing;
    const VirtualTime timer = follows ? next_deadline() : kNever;
    const Nanoseconds spent = wait_out_silence(timer - now());
    if (outside_waits().found.empty()) {
      if (timer != kNever) move_clock(timer, ClockMove::real);
      return timer != kNever;
    }
    // Stopping short of the timer leaves the tasks that were found still waiting.
    if (follows) move_clock(std::min(deadline_after(spent), timer - Nanoseconds(1)), ClockMove::real);
  }
  for (Task* task : outside_waits().found) wake_from_outside(*task);
  return !outside_waits().found.empty();
}

bool await_outside(Task& task) {
  Task* const only = &task;
  for (int timeouts = 0; !find_ready({&only, 1}) && (timeouts == 0 || may_wait_longer(timeouts)); ++timeouts)
    wait_for_any({&only, 1}, settings().hang_timeout);
  if (outside_waits().found.empty()) return false;
  wake_from_outside(task);
  return true;
}

void keep_pace_with_peers(Nanoseconds delay) {
  const bool is_unlimited = is_preparation() || lane().peers_may_act;
  if (!is_unlimited && (!settings().has_peers || settings().clock == Clock::strict)) return;
  timespec left = to_timespec(is_unlimited ? delay : std::min(delay, settings().hang_timeout));
  lane().phase = Phase::waiting_outside;
  while (raw_syscall(SYS_nanosleep, &left, &left) == -EINTR) {
  }
  ++lane().heartbeat;
  lane().phase = Phase::running;
}

bool pause_for_working_children() {
  if (!this_run().has_forked) return false;
  OutsideWaits& waits = outside_waits();
  if (waits.given_to_children >= settings().hang_timeout * kMostTimeoutsForWork ||
      !descendants_are_working(waits.descendants_ticks))
    return false;
  const timespec time = to_timespec(kPauseForChildren);
  raw_syscall(SYS_nanosleep, &time, nullptr);
  waits.given_to_children += kPauseForChildren;
  ++lane().heartbeat;
  return true;
}

void keep_pace_with_working_children(Nanoseconds delay) {
  if (!this_run().has_forked) return;
  Nanoseconds& lead = outside_waits().lead_over_children;
  for (lead += delay; lead >= kPauseForChildren;)
    lead = pause_for_working_children() ? lead - kPauseForChildren : Nanoseconds::zero();
}

bool pause_briefly(Nanoseconds& spent) {
  const Nanoseconds pause = pause_after(spent);
  const timespec time = to_timespec(pause);
  raw_syscall(SYS_nanosleep, &time, nullptr);
  ++lane().heartbeat;
  const Nanoseconds timeout = std::max(settings().hang_timeout, Nanoseconds(1));
  const std::int64_t timeouts = spent / timeout;
  spent += pause;
  return spent / timeout == timeouts || may_wait_longer(timeouts + 1);
}

void expect_answer_from_outside() {
  if (outside_waits().silence > Nanoseconds::zero() && ++outside_waits().renewals <= kMostRenewals)
    end_silence();
}

void escape_if_shared(const volatile void* address, std::string_view what) {
  if (const SharedMapping* mapping = find_shared_memory(address); mapping != nullptr && mapping->is_foreign)
    note_uncontrolled_wake("another program's shared memory");
  if (!is_shared_with_children(address)) return;
  end_run_here(Ending::escaped, Message(Topic::shared_with_child, what), address);
}

void note_uncontrolled_wake(std::string_view what) {
  if (outside_waits().uncontrolled_wake == nullptr)
    outside_waits().uncontrolled_wake = &make_for_run<Text>(what);
}

std::string_view uncontrolled_wake() {
  const Text* what = outside_waits().uncontrolled_wake;
  return what != nullptr ? std::string_view(*what) : std::string_view();
}

void start_watching(Task& task, Outside& outside) {
  add_trait(trait::kWaitedOutside);
  task.outside = &outside;
  bubble().external.push(&task);
}

void stop_watching(Task& task) {
  task.outside = nullptr;
  *std::ranges::find(bubble().external, &task) = bubble().external.back();
  bubble().external.pop();
}

}  // namespace reweave::engine
