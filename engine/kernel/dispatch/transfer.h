// Reading and writing descriptors.
#pragma once

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// read, readv, recvfrom, recvmsg, write, writev, sendto and sendmsg.
long transfer(const Call& call);

/// recvmmsg and sendmmsg.
long transfer_messages(const Call& call);

/// preadv2 and pwritev2.
long transfer_with_flags(const Call& call);

/// Call after reading or writing a description that has a link.
void note_moved(Task& task, Description& description, bool reads);

/// Call with the result of a write, which it returns. `flags` are those of send.
long finish_write(const Call& call, long result, int flags);

}  // namespace reweave::engine
