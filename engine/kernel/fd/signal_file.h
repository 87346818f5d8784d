// signalfd. An eventfd stands in for it, and is kept readable for as long as one of its signals is pending.
#pragma once

#include <sys/uio.h>

#include <span>

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// signalfd and signalfd4.
long make_signal_file(const Call& call);

/// Without blocking.
long read_signal_file(Task& task, const Description& description, std::span<const iovec> buffers);

/// Call whenever the pending signals have changed.
void refresh_signal_files();

/// In a forked child that has its descriptors. A signalfd shows each process its own signals.
void inherit_signal_files(const Process& parent);

}  // namespace reweave::engine
