// Timers that send a signal or start a task: alarm, setitimer and timer_create. They run on the bubble's
// clock.
#pragma once

#include <csignal>
#include <ctime>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// alarm, setitimer and getitimer. The timers of CPU time never fire.
long use_alarm(const Call& call);

/// timer_create, which here knows SIGEV_THREAD too.
long make_timer(clockid_t clock, const sigevent* event, int* id);

/// timer_settime, timer_gettime, timer_getoverrun and timer_delete.
long use_timer(const Call& call);

/// For a process that has ended, or has executed a program, which keeps its alarms.
void stop_timers(const Process& process, bool keeps_alarms);

}  // namespace reweave::engine
