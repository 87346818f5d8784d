// Reads the operand of an instruction that has yet to run, and whose address may be bad.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>

namespace reweave::engine {

/// The value of up to 8 bytes, or a digest of the first 16. It is 0 where reading faults, so that the fault
/// is left to the program's own instruction.
std::uint64_t peek_value(std::uintptr_t address, std::size_t size);

/// For the handler of a fault. True if it was peek_value's, which then goes on.
bool skip_failed_peek(ucontext_t& context);

}  // namespace reweave::engine
