// Futexes, on which libstdc++ builds futures, latches, barriers, semaphores and atomic waits.
// These functions return what the kernel would: a count, or an error's number negated.
#pragma once

#include <cstdint>

#include <optional>
#include "engine/core/scheduler.h"

namespace reweave::engine {

struct FutexWord {
  const std::uint32_t* address;
  bool is_private;  ///< Then each process has a futex of its own there, even if they share the word.
};

long futex_wait(Task& task, FutexWord word, std::uint32_t expected, std::uint32_t mask, Code code,
                const Wait& wait);
long futex_wake(Task& task, FutexWord word, std::uint32_t most, std::uint32_t mask, Code code);

/// Wakes up to `most_woken` waiters, and has up to `most_moved` of the rest wait on `target` instead. If
/// there is an `expected` value, the word must hold it.
long futex_requeue(Task& task, FutexWord word, std::optional<std::uint32_t> expected,
                   std::uint32_t most_woken, FutexWord target, std::uint32_t most_moved, Code code);

/// Whether a task has used the word as a futex in this run.
bool is_known_futex(const std::uint32_t* word);

}  // namespace reweave::engine
