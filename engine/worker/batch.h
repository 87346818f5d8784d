// Steps through the runs of an order. A worker does this itself, and its lane for a run that it did not
// outlive.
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

/// The worker and its children share the file's offset with the lane.
void note_input_offset(const LaneFiles& files);

/// For a worker. Leaves the lane's next run to a new one.
[[noreturn]] void hand_back();

/// For a worker that has made the last run of an order. Returns once there is another that it may serve.
void finish_order(const LaneFiles& files);

/// For a worker whose body has passed. Returns if the next run is to go on from its statics.
void go_to_next_run(const LaneFiles& files);

}  // namespace reweave::engine
