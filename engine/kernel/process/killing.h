// Signals from one process to another. They reach only the run's own: to a run, no other process exists.
#pragma once

#include "engine/core/process_table.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// kill, tkill, tgkill, rt_sigqueueinfo and rt_tgsigqueueinfo.
long kill_process(const Call& call);

/// Sends a signal from this process to another, as part of the present step.
void signal_process(ProcessEntry& target, int signal);

/// At the end of a run. It may have failed only for a signal that was not sent.
void explain_unsent_signals();

}  // namespace reweave::engine
