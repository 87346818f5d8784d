// A lock of the engine's in front of one of glibc's that has no interposable wait: a spin lock, or a
// stream's. Only the task that holds it here goes on to the real lock. To reports and strategies it is a
// mutex.
#pragma once

#include "engine/core/task.h"

namespace reweave::engine {

struct Process;

enum class Reentry : bool { blocks, counts };

void take_plain_lock(Task& task, const volatile void* lock, Reentry reentry, Code code);
bool try_plain_lock(Task& task, const volatile void* lock, Reentry reentry, Code code);

/// `unlock` releases the real lock, within the same step.
void release_plain_lock(Task& task, const volatile void* lock, void (*unlock)(const volatile void*),
                        Code code);

/// Call when the lock is initialised.
void forget_plain_lock(const volatile void* lock);

/// In a forked child: a spin lock that was held at the fork stays held. glibc resets the locks of streams.
void inherit_spin_locks(const Process& parent);

}  // namespace reweave::engine
