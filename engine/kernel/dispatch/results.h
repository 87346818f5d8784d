// Puts what a system call returned into the trace, for the report: an error or a count, never the data.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// Call at the end of a system call that has made a step.
void record_call_result(const Call& call, long result);

}  // namespace reweave::engine
