// fork, vfork and clone, as they come from a trap. A child process that cannot be part of the run leaves it
// at once.
#pragma once

#include <ucontext.h>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

inline bool makes_process_or_thread(long number) {
  return number == SYS_clone || number == SYS_clone3 || number == SYS_fork || number == SYS_vfork;
}

/// Returns in the child too, with `context` set for it, unless the child shares the parent's memory. Such a
/// child goes straight on from the trapped instruction. `task` is null outside the bubble.
long clone_from_trap(Task* task, long number, CallWords words, ucontext_t& context);

}  // namespace reweave::engine
