// A lock of the engine's in front of one of glibc's that has no interposable wait: a spin lock, or a
// stream's. Only the task whose turn it is goes on to the real lock. To reports and strategies it is a mutex.
#pragma once

#include "engine/core/task.h"

namespace reweave::engine {

enum class Reentry : bool { blocks, counts };

void take_turn(Task& task, const volatile void* lock, Reentry reentry, Code code);
bool try_take_turn(Task& task, const volatile void* lock, Reentry reentry, Code code);

/// `unlock` releases the real lock, within the same step.
void end_turn(Task& task, const volatile void* lock, void (*unlock)(const volatile void*), Code code);

/// Call when the lock is initialised.
void forget_turn(const volatile void* lock);

}  // namespace reweave::engine
