// fork, vfork and clone, for a child that is part of the run.
//
// The child is always a real fork. The first process is the real parent of all, so that it sees any of them
// die, and Linux kills them all when it ends. A child of vfork gets a copy of the memory too, since the
// engine's own variables are in it. Its parent is suspended all the same, and gets what it wrote to the
// nearest frames of the stack, which is how posix_spawn learns that exec has failed.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// Whether a child with these flags of clone can be part of the run.
bool can_fork_into_run(long flags);

/// Makes no step. Returns the child's ID, or in the child 0 once its task is picked. `words` are clone's, and
/// `stack` is the caller's stack pointer.
long fork_into_run(Task& task, CallWords words, std::uintptr_t stack);

/// After vfork: waits until the child has executed a program or ended.
void await_vfork_child(Task& task, pid_t child, Code code);

/// In a child of vfork, before it executes a program or ends.
void write_back_parent_stack();

/// Call when it has done so.
void resume_vfork_parent(ProcessEntry& child);

/// Lists a child that was started to run natively.
void add_external_process(pid_t real_id);

}  // namespace reweave::engine
