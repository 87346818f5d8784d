// Waiting for any of several descriptors.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// poll and ppoll.
long poll_descriptors(const Call& call);

/// select and pselect6.
long select_descriptors(const Call& call);

}  // namespace reweave::engine
