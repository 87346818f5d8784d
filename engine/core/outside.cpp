#include "engine/core/outside.h"

#include <algorithm>

#include "engine/core/bubble.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/raw_syscall.h"
#include "engine/core/scheduler.h"

namespace reweave::engine {
namespace {

using std::chrono::microseconds;

/// Real time spent waiting since the outside last woke a task.
constinit Nanoseconds silence{};
constinit Array<pollfd> watched;
constinit Array<Task*> found;

void wake_from_outside(Task& task) {
  silence = {};
  bubble.waker = Waker::outside;
  wake(task, Woken::by_outside);
  bubble.waker = Waker::task;
}

bool find_ready(std::span<Task* const> tasks) {
  const Uncontrolled uncontrolled;
  found.clear();
  for (Task* task : tasks) {
    if (task->outside->ready()) found.push(task);
  }
  return !found.empty();
}

/// Sleeps until one of the tasks is in `found`, or for `limit`. Returns the time that it took.
Nanoseconds wait_for_any(std::span<Task* const> tasks, Nanoseconds limit) {
  bool must_poll = false;
  bool can_come = false;
  watched.clear();
  for (Task* task : tasks) {
    if (task->outside->silent()) continue;
    can_come = true;
    must_poll |= task->outside->descriptors().empty();
    for (const pollfd& descriptor : task->outside->descriptors()) watched.push(descriptor);
  }
  if (!can_come) return limit;

  lane().phase = Phase::waiting_outside;
  const Nanoseconds start = real_time();
  Nanoseconds spent{};
  while (spent < limit) {
    const Nanoseconds pause = std::clamp<Nanoseconds>(spent / 4, microseconds(20), microseconds(2000));
    timespec nap = to_timespec(must_poll ? std::min(pause, limit - spent) : limit - spent);
    raw_syscall(SYS_ppoll, watched.begin(), watched.size(), &nap, nullptr, 0);
    spent = real_time() - start;
    if (find_ready(tasks)) break;
  }
  ++lane().heartbeat;
  lane().phase = Phase::running;
  return std::min(spent, limit);
}

}  // namespace

bool Picker::consult_outside(bool idle) {
  if (!find_ready(bubble.external) && idle) {
    const bool follows = settings().clock != Clock::strict && !bubble.closing;
    const VirtualTime timer = follows ? next_deadline() : kNever;
    const Nanoseconds allowed = std::max(settings().hang_timeout - silence, Nanoseconds::zero());
    const Nanoseconds spent = wait_for_any(bubble.external, std::min(allowed, timer - now()));
    silence += spent;
    if (found.empty()) {
      if (timer != kNever) move_clock(timer, ClockMove::real);
      return timer != kNever;
    }
    // Stopping short of the timer leaves the tasks that were found still waiting.
    if (follows) move_clock(std::min(deadline_after(spent), timer - Nanoseconds(1)), ClockMove::real);
  }
  for (Task* task : found) wake_from_outside(*task);
  return !found.empty();
}

bool await_outside(Task& task) {
  Task* const only = &task;
  if (!find_ready({&only, 1})) wait_for_any({&only, 1}, settings().hang_timeout);
  if (found.empty()) return false;
  wake_from_outside(task);
  return true;
}

void use_standard_input() {
  add_trait(trait::kReadInput);
  if (lane().order.input == InputState::unknown) end_run(Ending::needs_input);
}

void start_watching(Task& task, Outside& outside) {
  add_trait(trait::kWaitedOutside);
  task.outside = &outside;
  bubble.external.push(&task);
}

void stop_watching(Task& task) {
  task.outside = nullptr;
  *std::ranges::find(bubble.external, &task) = bubble.external.back();
  bubble.external.pop();
}

void reset_outside() { silence = {}; }

}  // namespace reweave::engine
