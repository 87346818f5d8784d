// System calls for the engine's own use. They pass no interposer and leave errno alone.
#pragma once

#include <sys/syscall.h>

#include <array>
#include <chrono>
#include <ctime>
#include <type_traits>

#include "engine/platform/trap_selector.h"

namespace reweave::engine {

template <class T>
long syscall_word(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

/// As raw_syscall, but past the watcher.
inline long plain_syscall(long number, const SystemCallWords& words) {
  long result = 0;
  asm volatile("movq %5, %%r10\n movq %6, %%r8\n movq %7, %%r9\n syscall"
               : "=a"(result)
               : "0"(number), "D"(words[0]), "S"(words[1]), "d"(words[2]), "rme"(words[3]), "rme"(words[4]),
                 "rme"(words[5])
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return result;
}

/// Returns the result, or the error's number negated.
template <class... Arguments>
long raw_syscall(long number, Arguments... arguments) {
  const SystemCallWords words{syscall_word(arguments)...};
  const SystemCallWatcher watcher = system_call_watcher;
  return watcher != nullptr ? watcher(number, words) : plain_syscall(number, words);
}

inline std::chrono::nanoseconds real_time(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  raw_syscall(SYS_clock_gettime, clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

inline timespec to_timespec(std::chrono::nanoseconds span) {
  return {span.count() / 1'000'000'000, span.count() % 1'000'000'000};
}

[[noreturn]] inline void exit_process(int status) {
  for (;;) raw_syscall(SYS_exit_group, status);
}

}  // namespace reweave::engine
