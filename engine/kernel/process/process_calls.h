// The system calls that take or give the ID of a process, a group or a session.
#pragma once

#include <optional>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// For a run that controls its children. Returns nothing for any other call. `serve` is for the calls in
/// which an ID only needs translating.
std::optional<long> serve_process_call(const Call& call, long (*serve)(const Call&));

}  // namespace reweave::engine
