// What the interposers of system calls have in common.
//
// Traps would catch these calls too. An interposer saves the trap's few microseconds, and knows the caller's
// address rather than one in glibc.
#pragma once

#include <cerrno>

#include "engine/kernel/host/call.h"
#include "engine/platform/real.h"

namespace reweave::engine {

/// Turns a kernel's result into glibc's.
inline long to_glibc(long result) {
  if (result >= 0 || result < -4095) return result;
  errno = static_cast<int>(-result);
  return -1;
}

template <class... Arguments>
long make_call(Task& task, Code code, bool cancellable, long number, Arguments... arguments) {
  return to_glibc(dispatch({task, number, {syscall_word(arguments)...}, code, cancellable}));
}

}  // namespace reweave::engine

/// The body of an interposer that is one system call. `real_arguments` is in brackets; the system call's
/// number and arguments follow. glibc declares noexcept exactly those functions that are not cancellation
/// points.
#define REWEAVE_SYSTEM_CALL(name, real_arguments, ...)               \
  using Result = decltype(name real_arguments);                      \
  ::reweave::engine::Task* task = ::reweave::engine::current_task(); \
  if (task == nullptr) return REAL(name) real_arguments;             \
  return static_cast<Result>(                                        \
      ::reweave::engine::make_call(*task, REWEAVE_CALLER, !noexcept(name real_arguments), __VA_ARGS__))
