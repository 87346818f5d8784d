// A system call that a task has asked for, through an interposer or by a trapped instruction.
//
// Every function in this folder that takes a Call returns what the kernel would: a result, or an error's
// number negated.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "engine/base/text.h"
#include "engine/core/state.h"
#include "engine/core/task.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {

using CallWords = std::array<long, 6>;

inline long pass_to_kernel(long number, const CallWords& words) {
  worker.call_in_kernel = number;
  const long result = raw_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  worker.call_in_kernel = -1;
  return result;
}

struct Call {
  Task& task;
  long number;
  CallWords words;
  Code code;
  bool cancellable = false;                    ///< It is a cancellation point.
  const std::uint64_t* signal_mask = nullptr;  ///< If set, the mask while it waits.

  template <class T>
  [[nodiscard]] T get(std::size_t index) const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(words[index]);
    } else {
      return static_cast<T>(words[index]);
    }
  }

  /// The first argument, of a call that begins with a descriptor.
  [[nodiscard]] int fd() const { return get<int>(0); }

  /// The same call, to wait with `mask` as the task's signal mask.
  [[nodiscard]] Call under_mask(const std::uint64_t* mask) const {
    return {task, number, words, code, cancellable, mask};
  }

  // NOLINTNEXTLINE(modernize-use-nodiscard)
  long pass_on() const { return pass_to_kernel(number, words); }
};

/// Carries out the call under the scheduler's control, or passes it on if it needs none.
long dispatch(const Call& call);

/// For a call that may block or cannot be controlled.
Text name_system_call(long number);

/// Ends the run, naming the call and its caller.
[[noreturn]] void escape(const Call& call);

/// Ends the run as inconclusive, with the caller's stack. `feature` completes "the program used", as
/// "TCP_REPAIR" does.
[[noreturn]] void end_as_unmodelled(std::string_view feature);

}  // namespace reweave::engine
