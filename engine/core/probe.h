// What a debugger needs of a run: a place to stop between steps, and the registers of the parked tasks.
// It costs a run nothing unless the run is made directly, as under `reweave debug`.
#pragma once

#include "engine/core/picker.h"

namespace reweave::engine {

/// Decides as `picker` does, and keeps the exported `reweave_probe` up to date.
Picker& make_probed(Picker& picker);

}  // namespace reweave::engine
