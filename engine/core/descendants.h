// Tells a child process that is working from one that is stuck.
#pragma once

#include <sys/types.h>

namespace reweave::engine {

/// Whether a process below this one is running now, or has used the CPU since the call that last set
/// `last_ticks`.
bool descendants_are_working(long& last_ticks);

/// Whether a process below this one is in a sleep that will end by itself.
bool a_descendant_sleeps();

/// 0 if there is no such process.
pid_t real_parent_of(pid_t process);

/// A process is not its own.
bool is_real_descendant(pid_t process, pid_t ancestor);

/// Calls `action` with each real child of this process.
void for_each_real_child(void (*action)(pid_t child, void* data), void* data);

}  // namespace reweave::engine
