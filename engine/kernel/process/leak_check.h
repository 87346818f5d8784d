// Lets LeakSanitizer check a program whose threads are tasks.
//
// It starts a tracer process that shares the program's memory, stops the real threads, and looks for pointers
// in their stacks and thread-locals. It knows nothing of parked tasks. So whenever a tracer starts, what
// their threads would hold is copied to one region that LeakSanitizer has been told to search.
#pragma once

#include <sys/types.h>

#include <optional>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// For a factory. Does nothing in a program without LeakSanitizer.
void prepare_leak_checks();

/// Whether a clone with these flags starts the tracer.
bool starts_leak_tracer(long flags);

/// Call before that clone, and in a forked child, whose own checks are not seen.
void gather_leak_roots();

/// Call after it, if a task made it. The allocator is locked until the tracer has been reaped, so no other
/// task may run: the caller leaves the bubble for that long.
void await_leak_tracer(Task& task, pid_t tracer);

/// For a trapped call from outside the bubble. Returns nothing unless a task awaits the tracer.
std::optional<long> serve_during_leak_check(long number, const CallWords& words);

}  // namespace reweave::engine
