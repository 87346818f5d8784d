// Steps through the runs of an order. A lane does this for workers that make one run; others do it
// themselves.
#pragma once

#include <cstdint>

#include "engine/protocol/offer.h"
#include "engine/worker/factory.h"

namespace reweave::engine {

/// Blocks until the supervisor sends an order. Exits if it has gone.
void await_order(const LaneFiles& files);

void begin_batch();

/// Counts the run that has just ended. Returns whether another is to follow, and if so sets its plan.
bool count_run();

void tell_supervisor(const LaneFiles& files, LaneMessage message);

/// Drops what earlier runs have written.
void empty_output();

/// The worker is replaced at the end of the run in which it has had this many tasks. Every run has one.
void retire_worker_after(std::int64_t tasks);

/// For a worker whose run has passed. Returns when it is to make another, and exits if a new worker should.
void go_to_next_run(const LaneFiles& files);

}  // namespace reweave::engine
