// Where a task is in the program, in a form that is the same for every task that runs the same code.
#pragma once

#include "engine/core/task.h"
#include "engine/platform/fiber.h"
#include "engine/protocol/plan.h"

namespace reweave::engine {

/// The code address that a trace has for the task's pending operation.
inline std::uint64_t traced_code(const Task& task) {
  return in_image(reinterpret_cast<std::uint64_t>(task.pending.code) - 1, task.image);
}

/// Where wrappers are not inlined, only the mutexes that it holds tell one lock of a function from the next.
inline Place place_of(const Task& task) {
  const std::uint64_t depth = task.stack_top - task.stack_pointer;
  const auto code = reinterpret_cast<std::uint64_t>(task.pending.code);
  return Place{fold((code << 8) | raw(task.pending.op), depth << 32 | task.mutexes_held) | 1};
}

}  // namespace reweave::engine
