// FIFOs, whose `open` waits for the other end. One that the run has made is as durable as a pipe.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// open and openat, of any file.
long open_file(const Call& call);

/// mknod and mknodat.
long make_node(const Call& call);

}  // namespace reweave::engine
