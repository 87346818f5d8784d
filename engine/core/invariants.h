// Checks the scheduler's invariants, and the strategy's side of Picker, as a run goes. reweave's tests turn
// this on. The runs are the same with it, and without it no step pays anything.
#pragma once

#include "engine/core/picker.h"

namespace reweave::engine {

/// If set in a program's environment, all its runs are checked.
inline constexpr const char* kInvariantsVariable = "REWEAVE_CHECK_INVARIANTS";

/// Decides as `picker` does. A broken invariant ends the campaign with an error that names it.
Picker& make_checked(Picker& picker);

}  // namespace reweave::engine
