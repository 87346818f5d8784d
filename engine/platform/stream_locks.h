// The locks of glibc's streams. From 2.38 on `exit` waits for each of them, after the run has ended, and no
// parked task can let go of one by then.
#pragma once

namespace reweave::engine {

/// Whether another thread holds the lock of any stream.
bool is_any_stream_locked();

/// Frees every lock, as `fork` does in its child. No other thread may run again.
void reset_stream_locks();

/// Whether a lock is laid out as that expects.
bool has_known_stream_locks();

}  // namespace reweave::engine
