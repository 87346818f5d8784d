// What the sample suites test.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/// Two threads each add one. If `racy`, an update can be lost.
int sum(int racy);

/// Can deadlock.
void lock_both_ways(void);

/// Writes through a null pointer, on another thread.
void crash_in_thread(void);

#ifdef __cplusplus
}
#endif
