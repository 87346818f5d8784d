// State that tasks can share without making a step: the working directory, the limits, mapped files and the
// buffers of streams. Where their steps are turned off, also files, descriptors and libc's hidden state.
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

/// Call before every system call. `is_traced` says that its step shows its use of files and descriptors.
void note_untraced_uses(const Call& call, bool is_traced);

}  // namespace reweave::engine
