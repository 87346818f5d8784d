// Reading the bubble's clock, and sleeping on it. All of the system's clocks but those of CPU time are that
// one.
#pragma once

#include <ctime>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

inline bool counts_cpu_time(clockid_t clock) {
  return clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID;
}

/// What `clock` reads, which is not one of CPU time. The task may be held up first.
timespec time_on(Task& task, clockid_t clock, Code code);

/// The program has seen a file's date. The search aims the start of a second near it, as near a reading.
void note_date_seen(const Task& task, VirtualTime date, Code code);

/// When `time` or CLOCK_REALTIME_COARSE was last read, or long ago.
VirtualTime last_coarse_reading();

/// These two return 0 or an error's number, as clock_nanosleep does.
int get_clock_time(Task& task, clockid_t clock, timespec& time, Code code);
int sleep_on(Task& task, clockid_t clock, int flags, const timespec& time, timespec* left, Code code);

/// clock_gettime, gettimeofday and time.
long tell_time(const Call& call);

long get_clock_resolution(const Call& call);

/// nanosleep and clock_nanosleep.
long sleep_in_call(const Call& call);

/// A negative timeout is none.
VirtualTime deadline_in_milliseconds(int timeout);

/// Null is no timeout. Returns false if `timeout` is not valid.
bool read_timeout(const timespec* timeout, VirtualTime& deadline);

}  // namespace reweave::engine
