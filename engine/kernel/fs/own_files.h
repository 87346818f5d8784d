// The files in the run's own folder, $TMPDIR. No other process knows of them, and they are thrown away after
// the run, so they need cost no real time.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// fsync, fdatasync, sync_file_range and syncfs, which do nothing for one of the run's own files.
long sync_file(const Call& call);

/// open and openat. O_SYNC and O_DSYNC are withheld from the kernel for one of the run's own files.
long open_in_kernel(const Call& call);

/// F_GETFL, which still shows them.
long get_file_flags(const Call& call);

/// inotify_init and inotify_init1. The kernel queues an event within the call that causes it, so an instance
/// that watches only the run's own files is as durable as a pipe.
long make_file_watcher(const Call& call);

/// inotify_add_watch.
long watch_file(const Call& call);

/// Call after every system call. Wakes the tasks that wait for an event that it has caused.
void notice_file_events(Task& task);

}  // namespace reweave::engine
