// Reads the registers of frames further up the calling thread's stack, by unwinding to them.
#pragma once

#include <array>
#include <cstdint>

#include "engine/platform/process_memory.h"
#include "engine/platform/processor.h"

namespace reweave::engine {

/// All that a function keeps in registers while it makes a call.
struct CallerRegisters {
  std::uint64_t code = 0;   ///< The return address. 0 if the frame was not found.
  std::uint64_t stack = 0;  ///< The stack pointer once the call has returned.
  std::array<std::uint64_t, kCalleeSavedRegisters.size()> preserved{};
};

// The unwinder may take locks, so a task must be Uncontrolled to call these.

/// Of the innermost frame that will resume at `return_address`.
CallerRegisters registers_at(std::uint64_t return_address);

/// Of the innermost frame that called into the code in `library` from outside it.
CallerRegisters registers_of_caller(AddressRange library);

}  // namespace reweave::engine
