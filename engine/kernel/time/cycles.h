// The CPU's cycle counter. In a worker, rdtsc and rdtscp fault, and a task reads the bubble's clock instead.
#pragma once

#include <ucontext.h>

#include "engine/core/task.h"

namespace reweave::engine {

/// For the handler of SIGSEGV. Returns false if the fault was not from reading the counter.
bool handle_cycle_fault(ucontext_t& context);

/// Carries out the instruction at `context` for a task, which may switch. False if it is another instruction.
bool read_cycle_counter(Task& task, ucontext_t& context);

/// While one lives, the counter is the real one, and stays so for the threads and processes that start.
class RealCycleCounter {
 public:
  RealCycleCounter();
  ~RealCycleCounter();
  RealCycleCounter(const RealCycleCounter&) = delete;
  RealCycleCounter& operator=(const RealCycleCounter&) = delete;

 private:
  bool was_trapped_;
};

/// At the start of a run.
void trap_cycle_counter();

}  // namespace reweave::engine
