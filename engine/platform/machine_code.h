// What can be told of a call from the stack and from the instructions that made it.
#pragma once

#include <cstdint>

namespace reweave::engine {

/// The return address of the call that a function is making, given its stack pointer just before that call.
inline const void* return_address_of_call(const void* const* stack) { return stack[-1]; }

/// Whether the instruction that ends at `address` makes a system call.
bool follows_system_call(std::uintptr_t address);

/// The function of another module that the call before `return_address` went to, or 0.
std::uintptr_t callee_before(std::uintptr_t return_address);

}  // namespace reweave::engine
