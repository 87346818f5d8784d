// What a parent learns of its child, and the signals that stop and continue a child.
#pragma once

#include "engine/core/process_table.h"

namespace reweave::engine {

/// What a step that waits for children, or ends one, operates on.
Object& children_object();

/// Wakes the parent's waits, and sends it SIGCHLD. `change` is CLD_EXITED or the like. A child that has ended
/// is reaped at once if nobody can wait for it.
void tell_parent(ProcessEntry& child, int change, int status);

void reap(ProcessEntry& child);

/// Call for each signal that is sent to a child, in that child. Returns true if it has stopped the process.
bool apply_job_control(int signal, bool is_deliverable);

bool is_stopped();

/// Returns once the task's process is not stopped.
void wait_while_stopped(Task& task);

}  // namespace reweave::engine
