// The futex system call.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

long use_futex(const Call& call);

/// Whether it is a wake-up on a word that no task has waited on in this run.
bool is_idle_wake(const CallWords& words);

}  // namespace reweave::engine
