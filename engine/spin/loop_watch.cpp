#include "engine/spin/loop_watch.h"

#include <algorithm>
#include <bit>

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/spin/repeats.h"

namespace reweave::engine {
namespace {

/// A loop's first iterations are ordinary steps, so that a short retry loop is explored like any other code.
constexpr std::uint32_t kOrdinaryRepeats = 8;

/// Each burst is four times as long as the one before: 21,844 iterations in all.
constexpr std::uint32_t kBursts = 7;

/// Bursts take time, so each place in the code gets them only for its first few waits of a run.
constexpr std::uint32_t kWaitsWithBursts = 4;

/// A task may poll in a loop that also writes, or is too long to be recognised. It gives way this often.
constexpr std::uint32_t kOperationsBetweenRests = 1024;

/// After this many operations with nobody to switch to, only one in as many is a step.
constexpr std::uint64_t kOperationsAlone = 1024;

/// Reading the same few addresses for this many windows, and writing nothing, is polling.
constexpr std::uint64_t kWindowsBeforePolling = 16;

/// A real machine needs about as long for a window as for this many spins of core/spin.h.
constexpr std::uint32_t kSpinsPerWindow = 8;

/// Any other series of plain accesses gives way after this many windows, and again each time that its length
/// has doubled. So one that never ends is left to the watchdog.
constexpr std::uint64_t kWindowsBeforeRest = 1024;

bool may_be_part_of_spin(Op op) {
  switch (op) {
    case Op::atomic_load:
    case Op::atomic_store:
    case Op::atomic_update:
    case Op::compare_exchange:
    case Op::fence:
    case Op::locked_add:
    case Op::locked_update:
    case Op::locked_compare:
    case Op::locked_fence:
    case Op::after_locked:
    case Op::polled_load:
    case Op::load:
    case Op::yield:
    case Op::read_clock:
      return true;
    default:
      return false;
  }
}

void give_way(Task& task, const Operation& operation) {
  if (take_free_spin(task)) return;
  if (makes_every_step()) return spin(task, operation.op, operation.code, operation.object);
  rest(task, operation);
}

}  // namespace

bool LoopWatch::repeats(std::uint64_t observation) {
  if (repetition_.period != 0 &&
      observations_[(repetition_.length - repetition_.period) % kLongestCycle] != observation)
    reset();
  if (repetition_.period == 0) repetition_.period = repetition_.recurrence.add(observation);
  observations_[repetition_.length++ % kLongestCycle] = observation;
  return repetition_.period != 0;
}

void LoopWatch::step_in_loop(Task& task, const Operation& operation) {
  const std::uint32_t ordinary = kOrdinaryRepeats * repetition_.period;
  if (repetition_.steps < ordinary) {
    ++repetition_.steps;
    return perform(task, operation);
  }
  if (repetition_.steps == ordinary) {
    repetition_.gets_bursts = count_wait_at(operation.code) <= kWaitsWithBursts;
    ++repetition_.steps;
  }
  const std::uint32_t bursts = repetition_.steps - ordinary;
  if (!repetition_.gets_bursts || bursts > kBursts) return give_way(task, operation);
  ++repetition_.steps;
  spin(task, operation.op, operation.code, operation.object);
  repetition_.burst = 1U << (2 * bursts);
  repetition_.progress = this_run().spinning.progress_count;
}

bool LoopWatch::skips_alone(Task& task) {
  if (bubble().ready.size() + bubble().resting.size() > 1 || !bubble().external.empty() ||
      next_deadline() != kNever) {
    operations_alone_ = 0;
    return false;
  }
  if (++operations_alone_ >= settings().max_steps) {
    add_note(NoteKind::cause, Message(Topic::too_many_accesses, operations_alone_),
             {.task = task.id, .stack = capture_stack()});
    add_note(NoteKind::advice, Topic::raise_max_steps);
    end_run(Ending::step_limit);
  }
  return operations_alone_ > kOperationsAlone && operations_alone_ % kOperationsAlone != 0;
}

void LoopWatch::step(Task& task, const Operation& operation) {
  if (!makes_every_step() && skips_alone(task)) return;
  if (makes_every_step() || ++operations_ % kOperationsBetweenRests != 0) return perform(task, operation);
  task.free_spins = 0;
  give_way(task, operation);
}

void LoopWatch::before_change(Task& task, const Operation& operation) {
  reset();
  step(task, operation);
}

void LoopWatch::before_idle(Task& task, const Operation& operation, std::uint64_t observation) {
  if (!may_be_part_of_spin(task.pending.op)) reset();
  if (makes_every_step() || !repeats(observation)) return step(task, operation);
  if (repetition_.burst != 0 && repetition_.progress == this_run().spinning.progress_count) {
    --repetition_.burst;
    return;
  }
  step_in_loop(task, operation);
}

void PollingWatch::end_window(Task& task, std::uint64_t access_sum, Code code) {
  if (step_ != task.last_step) windows_ = repeats_ = 0;
  const std::uint64_t window = access_sum - std::exchange(access_sum_, access_sum);
  repeats_ = std::exchange(last_window_, window) == window && window < kWeightOfWrite ? repeats_ + 1 : 0;
  const bool is_polling = repeats_ >= kWindowsBeforePolling;
  if (!is_polling && !makes_every_step()) ++windows_;
  if (is_polling) {
    give_way(task, {Op::yield, nullptr, code});
    for (std::uint32_t spins = 1; spins < kSpinsPerWindow; ++spins) take_free_spin(task);
  } else if (!makes_every_step() && windows_ >= kWindowsBeforeRest && std::has_single_bit(windows_) &&
             bubble().ready.size() + bubble().resting.size() > 1) {
    task.free_spins = 0;
    give_way(task, {Op::yield, nullptr, code});
  }
  step_ = task.last_step;
}

}  // namespace reweave::engine
