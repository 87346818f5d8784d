// Finds a task that polls under a lock without yielding, as `while (!queue.try_pop(item));` does.
//
// Its steps look like work, so only its state can tell: if the one task that can run comes back to the same
// operation with its registers and all of memory as they were, it is waiting. The clock is then hurried to
// the next timer, and without a timer it is a hang. Hashing is slow, so it is tried only each time that the
// stretch of steps has doubled.
#pragma once

namespace reweave::engine {

/// For Worker::check_busy_task.
void check_for_locked_polling();

}  // namespace reweave::engine
