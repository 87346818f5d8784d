// Hashes of the program's state, by which an iteration of a loop is shown to have changed nothing.
// Each function must be called on the stack of its `task`.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/core/task.h"

namespace reweave::engine {

/// Where the program's code stands in a task that has called into the engine.
struct Frame {
  std::uintptr_t stack_pointer = 0;  ///< 0 if it could not be found, or is on a stack of the program's own.
  std::uint64_t registers = 0;       ///< A hash of those that outlive a call, and of the call's operands.
};

/// Takes a few microseconds.
Frame frame_of_caller(const Task& task);

/// Of a task that was stopped between two instructions, where it may keep data below its stack pointer.
Frame frame_at(const Task& task, std::uintptr_t stack_pointer, std::uint64_t registers);

/// Of the registers and the nearest part of the stack. It is quick, and differs for most loops that count.
std::uint64_t hash_locals(const Task& task, const Frame& frame);

/// Of all the memory that the program can write, but for the dead parts of stacks. Nothing if there is too
/// much of it.
std::optional<std::uint64_t> hash_memory(const Task& task, const Frame& frame);

}  // namespace reweave::engine
