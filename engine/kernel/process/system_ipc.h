// System V semaphores and message queues, and POSIX message queues, between the processes of a run.
//
// The kernel keeps them. A call is tried without blocking, and again after each change that a task makes to
// any.
#pragma once

#include <optional>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

enum class IpcKind : std::uint8_t { memory, semaphores, queue, posix_queue };

/// Whether the run has asked to create one of that kind. If not, any that it uses is another program's.
bool has_created(IpcKind kind);

/// Returns nothing for any other call, and if a process outside the run may be what the call waits for.
std::optional<long> serve_ipc_call(const Call& call);

/// In a child that is ending. Applies its SEM_UNDO now, rather than while other processes run.
void undo_semaphores();

}  // namespace reweave::engine
