// Making, duplicating, changing and closing descriptors.
#pragma once

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// pipe and pipe2.
long make_pipe(const Call& call);

/// dup, dup2 and dup3.
long duplicate(const Call& call);

long close_descriptor(const Call& call, int fd);
long close_descriptors(const Call& call);

/// fcntl.
long control_descriptor(const Call& call);

/// ioctl.
long control_device(const Call& call);

}  // namespace reweave::engine
