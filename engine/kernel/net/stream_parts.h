// A large send on a stream reaches its receiver in parts, and the receiver may wake after any of them.
//
// TCP cuts it into segments of half the receiver's window, and keeps the socket's other senders out
// meanwhile. A Unix stream socket cuts it into buffers, between which another sender may get in. Nothing else
// is cut unless there is no room: not a smaller send, a datagram, or a write to a pipe.
#pragma once

#include <cstddef>

#include "engine/kernel/fd/descriptors.h"

namespace reweave::engine {

/// How many of a send's `size` bytes arrive before other tasks may run. Where that can be less than all, it
/// is a choice.
std::size_t choose_first_part(Task& task, int fd, Description& sender, std::size_t size);

}  // namespace reweave::engine
