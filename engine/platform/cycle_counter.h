// The processor's cycle counter, and how to take over the instructions that read it.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace reweave::engine {

/// Whether a read of the counter by this thread raises SIGSEGV. New threads and processes inherit the
/// setting.
void set_cycle_counter_faults(bool faults);
bool cycle_counter_faults();

/// Reads must not fault.
std::uint64_t real_cycle_count();

/// Whether a SIGSEGV that the kernel raised comes from a read of the counter.
bool is_cycle_counter_fault(const ucontext_t& context);

/// Whether the next instruction reads the counter.
bool is_at_cycle_counter_read(const ucontext_t& context);

/// Gives that instruction its result, and moves past it.
void finish_cycle_counter_read(ucontext_t& context, std::uint64_t cycles);

}  // namespace reweave::engine
