// What the engine relies on in glibc beyond its manual. See also glibc_sync.h and thread_block.h.
#pragma once

#include <csignal>
#include <cstdint>

namespace reweave::engine {

/// The top of the first thread's stack. The number of arguments lies there, then the arguments and the
/// variables.
std::uintptr_t first_stack_top();

/// Whether the system call in progress is a cancellation point.
bool is_at_cancellation_point();

/// Whether an instruction belongs to glibc's `clone`.
bool is_in_clone(std::uintptr_t instruction);

/// A set of signals in the kernel's form.
inline std::uint64_t kernel_form(const sigset_t& signals) { return signals.__val[0]; }

}  // namespace reweave::engine
