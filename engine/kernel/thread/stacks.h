// Stacks that the program supplies: a thread's own, and the alternate stack of its signal handlers.
//
// The program sized them for its own frames. So a system call that is made near the end of one is served on
// the fiber's second stack. The frames of any other step take the place of what Linux and glibc would have
// put there: the signal's frame, or the thread's control block.
#pragma once

#include <csignal>
#include <cstdint>

#include "engine/core/interrupt.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// sigaltstack.
long set_signal_stack(const Call& call);

/// What sigaltstack reports to the calling task.
stack_t signal_stack_of(Task& task);

/// The top of the stack for a handler that has SA_ONSTACK. 0 if it is to stay on the present one.
std::uintptr_t stack_for_handler(Task& task);

/// The top of the stack on which to serve a system call. 0 for the present one.
std::uintptr_t stack_for_call(Task& task);

}  // namespace reweave::engine
