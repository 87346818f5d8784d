// Reading and writing descriptors.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// read, readv, recvfrom, recvmsg, write, writev, sendto and sendmsg.
long transfer(const Call& call);

/// recvmmsg and sendmmsg.
long transfer_messages(const Call& call);

/// sendfile, splice and tee.
long transfer_between(const Call& call, int from, int to);

}  // namespace reweave::engine
