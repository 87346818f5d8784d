// What the scheduler does off the fast path: when no task is ready, and every so many steps.
#pragma once

namespace reweave::engine {

/// Returns true once a task is ready, and false if all have finished. Ends the run if neither can happen.
bool handle_idle();

}  // namespace reweave::engine
