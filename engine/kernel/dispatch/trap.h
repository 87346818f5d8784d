// Brings system calls that pass no interposer under control: OpenMP's futexes, the reads of stdio, glibc's
// own locks, fork and signals.
//
// With syscall user dispatch (Linux 5.11), the kernel turns each system call made outside the engine's code
// into a SIGSYS. The handler runs on the task's own stack, so the task may park there like anywhere else.
#pragma once

namespace reweave::engine {

/// For a factory.
void prepare_traps();

/// For a new worker.
void enable_traps();

/// At the start of a run.
void start_trapping();

/// At the end of a run.
void stop_trapping();

}  // namespace reweave::engine
