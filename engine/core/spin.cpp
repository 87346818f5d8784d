#include "engine/core/spin.h"

#include <algorithm>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"

namespace reweave::engine {
namespace {

/// About what a step or a yield takes on a real machine.
constexpr Nanoseconds kTimePerTurn{100};
/// The advancing clock has doubled its real pace after this many turns, at a patience of 1.
constexpr double kTurnsAtRealPace = 1000;
/// Tasks that do not yield hold the clock for this many turns.
constexpr std::uint64_t kBusyTurns = 1 << 14;
constexpr Nanoseconds kLongestAdvance = std::chrono::hours(1);

std::uint64_t turns() { return lane().outcome.steps + this_run().spinning.free_spins_used; }

void advance_clock() {
  if (settings().clock == Clock::strict || bubble().closing) return;
  const bool was_read = std::exchange(bubble().clock_was_read, false);
  if (!was_read && next_deadline() == kNever) return;
  const auto busy = static_cast<double>(turns() - this_run().spinning.busy_since);
  const double haste = 1 + busy / (kTurnsAtRealPace * settings().patience);
  const double owed = busy * haste * haste * static_cast<double>(kTimePerTurn.count()) -
                      static_cast<double>((now() - this_run().spinning.busy_start).count());
  if (owed < 1) return;
  const Nanoseconds amount{
      static_cast<std::int64_t>(std::min(owed, static_cast<double>(kLongestAdvance.count())))};
  add_trait(trait::kPassedSpinners);
  keep_pace_with_working_children(std::min(amount, next_deadline() - now()));
  move_clock(std::min(deadline_after(amount), next_deadline()), ClockMove::past_spin);
}

[[noreturn]] void give_up() {
  add_note(NoteKind::advice, next_deadline() != kNever && !bubble().closing ? Topic::spinner_holds_clock
                                                                            : Topic::nothing_ends_loop);
  end_run(Ending::spin);
}

}  // namespace

bool makes_every_step() { return lane().outcome.steps < settings().unmerged_steps; }

bool take_free_spin(Task& task) {
  if (task.free_spins == 0 || task.spin_round != this_run().spinning.progress_count) return false;
  --task.free_spins;
  ++this_run().spinning.free_spins_used;
  ++lane().heartbeat;
  return true;
}

void spin(Task& task, Op op, Code code, Object* object) {
  if (take_free_spin(task)) return;
  if (std::exchange(task.spin_round, this_run().spinning.progress_count) !=
      this_run().spinning.progress_count)
    task.spins = 0;
  task.free_spins = 0;
  announce(task, {op, object, code});
  task.yielding = true;
  if (!makes_every_step() && ++task.spins >= bubble().spins_before_rest) {
    task.resting = true;
    bubble().ready.erase(task);
    bubble().resting.push(&task);
  }
  reschedule(task);
}

void end_rests() {
  for (Task* task : bubble().resting) {
    task->resting = false;
    bubble().ready.insert(*task);
  }
  bubble().resting.clear();
}

void note_rest() {
  this_run().spinning.busy_since = turns();
  this_run().spinning.busy_start = now();
}

void resume_spinners() {
  if (std::exchange(this_run().spinning.stuck_at_progress, this_run().spinning.progress_count) !=
      this_run().spinning.progress_count)
    this_run().spinning.stuck_since = turns();
  const std::uint64_t stuck = turns() - this_run().spinning.stuck_since;
  const bool awaits_timer =
      settings().clock != Clock::strict && !bubble().closing && next_deadline() != kNever;
  if (!awaits_timer && stuck > static_cast<std::uint64_t>(settings().hang_timeout / kTimePerTurn)) {
    if (pause_for_working_children()) return end_rests();
    // The outside works in real time, of which free spins take little.
    if (bubble().external.empty() || !bubble().picker->consult_outside(true)) give_up();
    return;
  }
  // Several spinners may be taking turns through memory that is not visible, so their rounds grow slowly.
  const bool is_visible = std::ranges::all_of(bubble().resting, [](const Task* task) {
    return task->pending.object != nullptr && task->pending.object->kind == ObjectKind::memory;
  });
  const std::uint64_t round =
      bubble().resting.size() == 1 ? stuck / 8 : stuck / (awaits_timer || is_visible ? 512 : 65536);
  for (Task* task : bubble().resting)
    task->free_spins = static_cast<std::uint32_t>(std::min(round, 1UL << 20));
  end_rests();
  if (stuck >= kSpinsBeforeRest) advance_clock();
}

void check_busy_tasks() {
  end_rests();
  if (turns() - this_run().spinning.busy_since >= kBusyTurns) advance_clock();
}

}  // namespace reweave::engine
