// Waiting for any of several descriptors.
#pragma once

#include "engine/system/call.h"

namespace reweave::engine {

/// poll and ppoll.
long poll_descriptors(const Call& call);

/// select and pselect6.
long select_descriptors(const Call& call);

/// A negative timeout is none.
VirtualTime deadline_in_milliseconds(int timeout);

/// Null is no timeout. Returns false if `timeout` is not valid.
bool read_timeout(const timespec* timeout, VirtualTime& deadline);

}  // namespace reweave::engine
