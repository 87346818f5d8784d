// Finds out what a task is doing when it has reached no switch point for a while, by single-stepping it.
//
// If it is polling, the loads become switch points (sites/sites.h), and the run goes on. See spin/polling.h
// for what follows. A sample takes about a tenth of the time that the task has run, so its length doubles
// with each level, and a long iteration is seen whole in the end.
#pragma once

#include <ucontext.h>

#include <csignal>

#include "engine/spin/polling.h"

namespace reweave::engine {

/// For the handler of the watchdog's signal. The task has run for duration_of(level) of CPU time.
void begin_sample(WaitLevel level, ucontext_t& context);

/// For the handler of a fault. True if it was a single step of the engine's, and `context` can resume.
bool continue_sample(const siginfo_t& signal, ucontext_t& context);

}  // namespace reweave::engine
