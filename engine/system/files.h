// Making, duplicating, changing and closing descriptors.
#pragma once

#include "engine/system/call.h"
#include "engine/system/descriptors.h"

namespace reweave::engine {

/// Makes `fd`, unless it is an error, a new descriptor of the bubble's with no other end. Returns it.
long adopt(const Call& call, long fd, FileKind kind, std::string_view what);

/// The same for the two ends of a pipe or a socket pair.
void adopt_pair(const Call& call, const int* fds, FileKind kind, std::string_view what);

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
