// Finds, by experiment, the order of two jobs' operations on which a failure turns.
//
// In a thread pool or a coroutine executor, which task runs a job is a matter of chance, and one task may run
// both of two jobs that collide. So operations are compared by their lines, whichever task made them. The
// failing schedule is followed up to one of its jobs' steps, and then left to chance several times. An order
// decides if every run that had it passed.
#pragma once

#include <optional>

#include "replay/triage/deciding_order.h"

namespace reweave::replay {

/// As deciding_order, for a run that has jobs.
std::optional<DecidingOrder> deciding_order_of_jobs(Session& session, const recorder::Run& failure);

}  // namespace reweave::replay
