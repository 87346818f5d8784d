#include "engine/core/outside.h"

#include <algorithm>
#include <cerrno>

#include "engine/core/bubble.h"
#include "engine/core/descendants.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/raw_syscall.h"
#include "engine/core/scheduler.h"
#include "engine/core/text.h"

namespace reweave::engine {
namespace {

using std::chrono::microseconds;

/// Real time spent waiting since the outside last woke a task.
constinit Nanoseconds silence{};
/// A child process that computes is given as long as a task that does.
constexpr int kMostTimeoutsForWork = 10;
/// How many hang timeouts the present silence may last.
constinit int timeouts_allowed = 1;
constinit Array<pollfd> watched;
constinit Array<Task*> found;

struct Stretch {
  std::uintptr_t begin;
  std::size_t size;
};
constinit Array<Stretch> shared_memory;

Nanoseconds pause_after(Nanoseconds spent) {
  return std::clamp<Nanoseconds>(spent / 4, microseconds(20), microseconds(2000));
}

/// Call when a wait has lasted `timeouts` hang timeouts. Returns whether it deserves one more.
bool may_wait_longer(std::int64_t timeouts) {
  if (is_preparation() || lane().peers_may_act) return true;
  return has_forked && settings().clock != Clock::strict && timeouts < kMostTimeoutsForWork &&
         descendants_are_working();
}

void end_silence() {
  silence = {};
  timeouts_allowed = 1;
}

void wake_from_outside(Task& task) {
  end_silence();
  add_trait(trait::kHeardOutside);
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
    timespec time = to_timespec(must_poll ? std::min(pause_after(spent), limit - spent) : limit - spent);
    raw_syscall(SYS_ppoll, watched.begin(), watched.size(), &time, nullptr, 0);
    spent = real_time() - start;
    if (find_ready(tasks)) break;
  }
  ++lane().heartbeat;
  lane().phase = Phase::running;
  return std::min(spent, limit);
}

/// wait_for_any, on all the external waits, until the silence has lasted as long as it may.
Nanoseconds wait_out_silence(Nanoseconds limit) {
  for (Nanoseconds spent{};; ++timeouts_allowed) {
    const Nanoseconds allowed = settings().hang_timeout * timeouts_allowed - silence;
    if (allowed <= Nanoseconds::zero()) return spent;
    const Nanoseconds part = wait_for_any(bubble.external, std::min(allowed, limit - spent));
    silence += part;
    spent += part;
    if (!found.empty() || part < allowed || !may_wait_longer(timeouts_allowed)) return spent;
  }
}

}  // namespace

bool Picker::consult_outside(bool idle) {
  if (!find_ready(bubble.external) && idle) {
    const bool follows = settings().clock != Clock::strict && !bubble.closing;
    const VirtualTime timer = follows ? next_deadline() : kNever;
    const Nanoseconds spent = wait_out_silence(timer - now());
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
  for (int timeouts = 0; !find_ready({&only, 1}) && (timeouts == 0 || may_wait_longer(timeouts)); ++timeouts)
    wait_for_any({&only, 1}, settings().hang_timeout);
  if (found.empty()) return false;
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

bool nap(Nanoseconds& spent) {
  const Nanoseconds pause = pause_after(spent);
  const timespec time = to_timespec(pause);
  raw_syscall(SYS_nanosleep, &time, nullptr);
  ++lane().heartbeat;
  const Nanoseconds timeout = std::max(settings().hang_timeout, Nanoseconds(1));
  const std::int64_t timeouts = spent / timeout;
  spent += pause;
  return spent / timeout == timeouts || may_wait_longer(timeouts + 1);
}

void note_shared_memory(std::uintptr_t address, std::size_t size) { shared_memory.push({address, size}); }

void forget_shared_memory(std::uintptr_t address, std::size_t size) {
  for (std::uint32_t index = shared_memory.size(); index-- > 0;) {
    const Stretch stretch = shared_memory[index];
    if (stretch.begin < address || stretch.begin + stretch.size > address + size) continue;
    shared_memory[index] = shared_memory.back();
    shared_memory.pop();
  }
}

bool is_shared_memory(const volatile void* address) {
  return std::ranges::any_of(shared_memory, [&](const Stretch& stretch) {
    return reinterpret_cast<std::uintptr_t>(address) - stretch.begin < stretch.size;
  });
}

void escape_if_shared(const volatile void* address, std::string_view what) {
  if (!is_shared_with_children(address)) return;
  end_run_here(
      Ending::escaped,
      Text("a task waited on a ", what, " that it shares with a child process, which reweave cannot control"),
      address);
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

void reset_outside() {
  end_silence();
  has_forked = false;
}

}  // namespace reweave::engine
