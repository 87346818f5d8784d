// State that tasks can share without making a step: files, descriptors, the working directory, libc's
// buffers.
//
// An exhaustive search tries no orders of such uses. So if two tasks use the same state, and one of them
// changes it, the run says that its order is not modelled, and the search withdraws its claim.
#pragma once

#include <cstdint>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

enum class Untraced : std::uint8_t { process, descriptor, file, libc };

/// `which` tells apart the things of one kind.
void note_untraced_use(Task& task, Untraced kind, std::uint64_t which, Access access);

/// Call before every system call.
void note_untraced_uses(const Call& call);

}  // namespace reweave::engine
