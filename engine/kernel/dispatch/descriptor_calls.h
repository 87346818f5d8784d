// The system calls of descriptors, sockets and files.
#pragma once

#include <optional>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// Every system call is offered here first. Returns nothing if it is of another kind.
std::optional<long> serve_descriptor_call(const Call& call);

}  // namespace reweave::engine
