// What the engine relies on in glibc beyond its manual. See also glibc_sync.h and thread_block.h, and
// glibc_checks.h, which verifies it all.
#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>

namespace reweave::engine {

/// The top of the first thread's stack. The number of arguments lies there, then the arguments and the
/// variables.
std::uintptr_t first_stack_top();

/// glibc's own definition of a function, whatever other libraries stand in front of it.
void* find_in_glibc(const char* name);

/// What differs between versions of glibc. glibc_checks.h finds it out.
struct GlibcTraits {
  /// Which 32-bit word of a condition variable has its flags.
  std::size_t condition_flags = 0;
  /// From 2.41 on, one instruction makes the system call of every cancellation point. This is its end.
  std::uintptr_t cancellable_call = 0;
};

/// Whether the trapped system call that ends at `instruction` is a cancellation point.
bool is_at_cancellation_point(const GlibcTraits& glibc, std::uintptr_t instruction);

/// Whether an instruction belongs to glibc's `clone`.
bool is_in_clone(std::uintptr_t instruction);

/// A set of signals in the kernel's form.
inline std::uint64_t kernel_form(const sigset_t& signals) { return signals.__val[0]; }

}  // namespace reweave::engine
