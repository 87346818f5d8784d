// Tells whether a build uses std::atomic, which leaves no trace in a run unless it is instrumented.
#pragma once

#include "recorder/model/trace.h"

namespace reweave::recorder {

/// Whether the module's own line tables place any code in the headers of std::atomic.
bool has_code_for_atomics(const Module& module);

}  // namespace reweave::recorder
