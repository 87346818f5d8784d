// Futexes, on which libstdc++ builds futures, latches, barriers, semaphores and atomic waits.
// These functions return what the kernel would: a count, or an error's number negated.
#pragma once

#include <cstdint>

#include "engine/core/task.h"

namespace reweave::engine {

long futex_wait(Task& task, const std::uint32_t* word, std::uint32_t expected, std::uint32_t mask, Code code,
                VirtualTime deadline);
long futex_wake(Task& task, const std::uint32_t* word, std::uint32_t most, std::uint32_t mask, Code code);

}  // namespace reweave::engine
