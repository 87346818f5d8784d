// Brings system calls that pass no interposer under control: OpenMP's futexes, the reads of stdio, glibc's
// own locks, fork and signals.
//
// With syscall user dispatch (Linux 5.11), the kernel turns each system call made outside the engine's code
// into a SIGSYS. The handler runs on the task's own stack, so the task may park there like anywhere else.
#pragma once

namespace reweave::engine {

/// False if the kernel refuses, or REWEAVE_NO_TRAPS is set.
bool can_trap();

/// Has the trap handler called once the present handler returns, on the task's own stack. For a handler that
/// runs on the alternate stack, which tasks share, and so cannot switch.
void trap_on_return();

}  // namespace reweave::engine
