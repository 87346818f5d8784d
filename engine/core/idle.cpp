#include "engine/core/idle.h"

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"

namespace reweave::engine {
namespace {

constexpr std::uint64_t kStepsBetweenChecks = 1024;

/// Leaves room for the most events that the steps between two checks can make.
constexpr std::uint64_t kMaxTraceBytes = std::uint64_t{3} << 30;

void run_periodic_checks() {
  const std::uint64_t steps = lane().outcome.steps;
  if (steps >= settings().max_steps && !is_preparation()) {
    check_sleepers_at_step_limit();
    add_note(NoteKind::cause, Message(Topic::too_many_steps, steps), {bubble().running->id});
    add_note(NoteKind::advice, Topic::raise_max_steps);
    end_run(Ending::step_limit);
  }
  if (lane().events.size > kMaxTraceBytes) refuse(Topic::trace_too_large);
  bubble().next_check = std::min(steps + kStepsBetweenChecks, settings().max_steps);
  if (steps == 0) return;
  if (!bubble().external.empty()) bubble().picker->consult_outside(false);
  check_busy_tasks();
}

void release_settling_tasks() {
  bubble().waker = Waker::settle;
  while (!bubble().settling.empty()) wake(*bubble().settling.pop());
  bubble().waker = Waker::task;
}

/// The order is that of Go's testing/synctest: a pending wait() returns before the clock may move.
void settle() {
  record({.kind = EventKind::settle});
  if (!bubble().settling.empty()) {
    note_rest();
    release_settling_tasks();
  } else if (bubble().closing) {
    end_run(Ending::leak);
  } else if (next_deadline() != kNever) {
    check_sleepers();
    keep_pace_with_peers(next_deadline() - now());
    move_clock(next_deadline(), ClockMove::jump);
  } else {
    end_run(Ending::deadlock);
  }
}

}  // namespace

bool handle_idle() {
  if (bubble().unfinished == 0) return false;
  if (lane().outcome.steps >= bubble().next_check) run_periodic_checks();
  while (bubble().ready.empty()) {
    if (!bubble().may_wake_spuriously.empty() && makes_every_step() &&
        bubble().picker->wants_spurious_wakeup(bubble()))
      break;
    if (!bubble().resting.empty()) {
      if (!bubble().external.empty()) bubble().picker->consult_outside(false);
      if (bubble().ready.empty()) resume_spinners();
    } else if (!bubble().external.empty()) {
      if (bubble().picker->consult_outside(true)) continue;
      end_run(bubble().closing && bubble().settling.empty() ? Ending::leak : Ending::external_wait);
    } else if (bubble().before_settling == nullptr || !bubble().before_settling()) {
      settle();
    }
  }
  return true;
}

}  // namespace reweave::engine
