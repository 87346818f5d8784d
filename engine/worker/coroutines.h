// A suspended coroutine is on no task's stack, so the report of a run whose tasks are stuck would not show
// it.
#pragma once

namespace reweave::engine {

/// At the end of a detailed run that is stuck. Looks through the program's memory for the frames of
/// coroutines, and makes a note for each place at which some are suspended.
void note_suspended_coroutines();

}  // namespace reweave::engine
