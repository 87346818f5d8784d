#include "engine/spin/repeats.h"

#include "engine/core/clock.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"

namespace reweave::engine {

struct RepeatCounts {
  /// A task's latest looks, all at one file, with no step of another kind between them.
  struct Looks {
    std::uint64_t target;
    std::uint64_t step;
    std::uint32_t count;
  };

  Map<Looks> looks_by_task;
  Map<std::uint32_t> waits_by_code;
};

namespace {

constexpr std::uint32_t kMissesBeforeSpinning = 3;

/// Logging may read the clock often between two operations; only a loop that waits for it reads it this
/// often.
constexpr std::uint32_t kReadsBeforeSpinning = 256;

/// Far more often than a program looks at one file for any reason but to wait.
constexpr std::uint32_t kLooksBeforeSpinning = 64;

RepeatCounts& repeat_counts() { return *this_run().repeat_counts; }

}  // namespace

void note_miss(Task& task, Code code) {
  record_failed_attempt(task);
  if (makes_every_step() || ++task.misses <= kMissesBeforeSpinning) return;
  note_costly_turn();
  spin(task, Op::yield, code);
}

VirtualTime read_clock(Task& task, Code code) {
  bubble().clock_was_read = true;
  if (++task.clock_reads > kReadsBeforeSpinning) [[unlikely]] {
    spin(task, Op::read_clock, code);
    task.clock_reads = kReadsBeforeSpinning;
  }
  return take_clock_reading(task);
}

bool reading_clock_may_switch(const Task& task) { return task.clock_reads >= kReadsBeforeSpinning; }

void note_look(Task& task, std::uint64_t target, Code code) {
  const std::uint64_t key = raw(task.id);
  RepeatCounts::Looks& looks = repeat_counts().looks_by_task[key];
  const auto other_steps = [] { return lane().outcome.steps - this_run().steps_on_system_state; };
  if (looks.target != target || looks.step != other_steps()) looks = {target, other_steps(), 0};
  if (++looks.count < kLooksBeforeSpinning) return;
  add_trait(trait::kUnmodelledOrder);
  note_costly_turn();
  spin(task, Op::yield, code);
  repeat_counts().looks_by_task[key].step = other_steps();
}

std::uint32_t count_wait_at(Code code) {
  return ++repeat_counts().waits_by_code[reinterpret_cast<std::uintptr_t>(code)];
}

}  // namespace reweave::engine
