// Interposes the calls on signals that name a thread, or for which glibc would start one. Traps catch the
// rest.
#include <pthread.h>
#include <unistd.h>

#include <csignal>

#include "engine/core/state.h"
#include "engine/interpose/call.h"
#include "engine/interpose/thread.h"
#include "engine/kernel/dispatch/trap.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/role.h"
#include "engine/kernel/signal/signals.h"
#include "engine/kernel/signal/timers.h"

using namespace reweave::engine;

namespace {

int send_to(Task& target, int signal, const sigval* value, Code code) {
  const bool is_glibcs_own = signal >= __SIGRTMIN && signal < SIGRTMIN;
  if (signal < 0 || signal > kLastSignal || is_glibcs_own) return EINVAL;
  if (signal != 0) signal_task(*current_task(), target, signal, value, code);
  return 0;
}

}  // namespace

REWEAVE_INTERPOSER int pthread_kill(pthread_t thread, int signal) noexcept {
  Task* target = task_in_same_bubble(thread);
  if (target == nullptr) return REAL(pthread_kill)(thread, signal);
  return send_to(*target, signal, nullptr, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_sigqueue(pthread_t thread, int signal, const sigval value) noexcept {
  Task* target = task_in_same_bubble(thread);
  if (target == nullptr) return REAL(pthread_sigqueue)(thread, signal, value);
  return send_to(*target, signal, &value, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int timer_create(clockid_t clock, sigevent* event, timer_t* timer) noexcept {
  if (current_task() == nullptr || !worker.can_trap) return REAL(timer_create)(clock, event, timer);
  int id = 0;
  const long result = make_timer(clock, event, &id);
  // glibc hands a timer_t that is not negative to the kernel as it is.
  if (result == 0) *timer = reinterpret_cast<timer_t>(std::intptr_t{id});
  return static_cast<int>(to_glibc(result));
}

// `timeout` arms its timer through one of these two.

REWEAVE_INTERPOSER int timer_settime(timer_t timer, int flags, const itimerspec* value,
                                     itimerspec* old) noexcept {
  const bool is_plain = current_task() == nullptr && flags == 0 && value != nullptr && old == nullptr;
  if (is_plain && leave_alarm_to_supervisor(saturated(value->it_value))) return 0;
  return REAL(timer_settime)(timer, flags, value, old);
}

REWEAVE_INTERPOSER unsigned alarm(unsigned seconds) noexcept {
  if (current_task() == nullptr && leave_alarm_to_supervisor(std::chrono::seconds(seconds))) return 0;
  return REAL(alarm)(seconds);
}
