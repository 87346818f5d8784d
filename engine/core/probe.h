// What a debugger needs of a run: a place to stop between steps, and the registers of the parked tasks.
// It costs a run nothing unless the run is made directly, as under `reweave debug`.
#pragma once

#include "engine/core/picker.h"

namespace reweave::engine {

/// Decides as `picker` does, and keeps the exported `reweave_probe` up to date.
Picker& make_probed(Picker& picker);

// A debugger is attached to one process of a run at a time. These do nothing in any other.

/// Call just before a fork. Returns whether the debugger will go with the child, which then calls the next.
bool offer_fork_to_debugger();
void take_debugger_along();

/// Call in a child process that is about to end.
void show_process_end_to_debugger();

/// Before exec, and in the new program.
void hand_over_probe();
void take_over_probe();

/// Whether the debugger's user has seen the output before. For a run that is being debugged.
bool is_output_muted();

}  // namespace reweave::engine
