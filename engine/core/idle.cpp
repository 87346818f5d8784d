#include "engine/core/idle.h"

#include "engine/core/bubble.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/text.h"
#include "engine/core/outside.h"

namespace reweave::engine {
namespace {

constexpr std::uint64_t kStepsBetweenDuties = 1024;

/// Leaves room for the most events that the steps between two checks can make.
constexpr std::uint64_t kMaxTraceBytes = std::uint64_t{3} << 30;

void do_duties() {
  const std::uint64_t steps = lane().outcome.steps;
  if (steps >= settings().max_steps && !is_preparation()) {
    add_note(NoteKind::cause, Text("the run was still going after ", steps, " steps"), {bubble.running->id});
    add_note(NoteKind::advice, "If it only needs longer, raise --max-steps.");
    end_run(Ending::step_limit);
  }
  if (lane().events.size > kMaxTraceBytes) refuse("one run's trace passed 3 GiB; lower --max-steps");
  bubble.alarm = std::min(steps + kStepsBetweenDuties, settings().max_steps);
  if (steps == 0) return;
  if (!bubble.external.empty()) bubble.picker->consult_outside(false);
  if (!bubble.ready.empty()) tend_busy_tasks();
}

void release_settling_tasks() {
  bubble.waker = Waker::settle;
  while (!bubble.settling.empty()) wake(*bubble.settling.pop());
  bubble.waker = Waker::task;
}

/// The order is that of Go's testing/synctest: a pending wait() returns before the clock may move.
void settle() {
  record({.kind = EventKind::settle});
  if (!bubble.settling.empty()) {
    note_rest();
    release_settling_tasks();
  } else if (bubble.closing) {
    end_run(Ending::leak);
  } else if (next_deadline() != kNever) {
    keep_pace_with_peers(next_deadline() - now());
    move_clock(next_deadline(), ClockMove::jump);
  } else {
    end_run(Ending::deadlock);
  }
}

}  // namespace

bool attend() {
  if (bubble.unfinished == 0) return false;
  if (lane().outcome.steps >= bubble.alarm) do_duties();
  while (bubble.ready.empty()) {
    if (!bubble.dozing.empty() && is_literal() && bubble.picker->wakes_dozer()) break;
    if (!bubble.resting.empty()) {
      if (!bubble.external.empty()) bubble.picker->consult_outside(false);
      if (bubble.ready.empty()) tend_spinners();
    } else if (!bubble.external.empty()) {
      if (bubble.picker->consult_outside(true)) continue;
      end_run(bubble.closing && bubble.settling.empty() ? Ending::leak : Ending::external_wait);
    } else if (before_settling == nullptr || !before_settling()) {
      settle();
    }
  }
  return true;
}

}  // namespace reweave::engine
