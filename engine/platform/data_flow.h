// What the instruction at which a signal stopped a thread is about to read and write. Safe in a handler.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <optional>

#include "engine/base/address_range.h"

namespace reweave::engine {

/// A bit for each register, or part of one, that can be written by itself.
using RegisterSet = std::uint64_t;

struct DataFlow {
  std::uintptr_t code = 0;
  RegisterSet reads = 0;
  RegisterSet writes = 0;
  RegisterSet steers = 0;  ///< These decide which memory it uses.
  AddressRange loaded;
  AddressRange stored;
  std::uint64_t inputs = 0;  ///< A hash of the values in `reads` and `loaded`.
  bool is_pause = false;     ///< It tells the processor that this is a waiting loop.
  bool is_conditional = false;
  bool is_branch = false;  ///< What it reads decides which instruction is next.
  bool is_opaque = false;  ///< It uses something that is not listed here.
  bool may_poll = true;    ///< Not so the load of the stack protector's constant.
};

/// Nothing if the instruction calls the kernel, or reads the cycle counter.
std::optional<DataFlow> data_flow_at(const ucontext_t& context);

/// While this is on, the thread gets a SIGTRAP after each instruction.
void set_single_stepping(ucontext_t& context, bool on);

/// Has the thread call `function` once the handler returns, and never come back.
void divert(ucontext_t& context, void (*function)(const void* return_address));

}  // namespace reweave::engine
