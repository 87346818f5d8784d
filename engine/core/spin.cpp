#include "engine/core/spin.h"

#include <algorithm>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"

namespace reweave::engine {
namespace {

/// A hurried clock has gained four times the native time after this many turns, and one that is not hurried
/// only after more turns than it is ever given.
constexpr double kHurriedTurns = 1e3;
constexpr double kUnhurriedTurns = 1e8;

/// Tasks that do not yield hold the clock for this many turns, or 1.6 ms, so short runs never see it move.
constexpr std::uint64_t kBusyTurns = 1 << 14;
constexpr Nanoseconds kLongestAdvance = std::chrono::hours(1);

/// A trapped system call takes as long as this many free spins.
constexpr std::uint64_t kWeightOfCostlyTurn = 64;

/// At the default hang timeout of 2 s this gives 262,144 wake-ups.
constexpr Nanoseconds kHangTimeoutPerWakeUp{7629};
/// Tests choose the strict clock in order to simulate long times.
constexpr std::uint64_t kStrictWakeUpFactor = 16;
constexpr int kLongestSleepsForHang = 32;
/// The recording of endless sleep keeps this many wake-ups, unless an earlier stretch had more.
constexpr std::uint64_t kShownWakeUps = 16;
constexpr std::uint64_t kWakeUpsBetweenScans = 1024;

Spinning& spinning() { return this_run().spinning; }

bool is_hurried() {
  if (settings().hurries_clock() || spinning().has_spent_native_pace) return true;
  if (spinning().idle_at_progress == spinning().progress_count) return true;
  if (std::exchange(spinning().idle_at_progress, Spinning::kNoProgress) != Spinning::kNoProgress) note_rest();
  if (turns() + spinning().costly_turns * kWeightOfCostlyTurn < settings().max_steps / 2) return false;
  note_rest();  // The clock gathers speed from here on, rather than leap.
  return spinning().has_spent_native_pace = true;
}

/// How far the clock should move for the turns since the bubble was last idle. May be zero.
Nanoseconds time_owed() {
  if (settings().clock == Clock::strict || bubble().closing) return {};
  const bool was_read = std::exchange(bubble().clock_was_read, false);
  if (!was_read && next_deadline() == kNever) return {};
  const double scale = is_hurried() ? kHurriedTurns : kUnhurriedTurns;
  const auto busy = static_cast<double>(turns() - spinning().busy_since);
  const double haste = 1 + busy / scale;
  const double owed = busy * haste * haste * static_cast<double>(kTimePerTurn.count()) -
                      static_cast<double>((now() - spinning().busy_start).count());
  return Nanoseconds{
      static_cast<std::int64_t>(std::clamp(owed, 0.0, static_cast<double>(kLongestAdvance.count())))};
}

void advance_clock(Nanoseconds amount) {
  if (amount == Nanoseconds::zero()) return;
  add_trait(trait::kPassedSpinners);
  keep_pace_with_working_children(std::min(amount, next_deadline() - now()));
  move_clock(std::min(deadline_after(amount), next_deadline()), ClockMove::past_spin);
}

void yield(Task& task, const Operation& operation, bool rests) {
  task.free_spins = 0;
  announce(task, operation);
  task.yielding = true;
  if (rests) {
    task.resting = true;
    bubble().ready.erase(task);
    bubble().resting.push(&task);
  }
  reschedule(task);
}

void use_free_spins(Task& task, std::uint32_t count) {
  task.free_spins -= count;
  spinning().free_spins_used += count;
}

bool has_free_spins(const Task& task) {
  return task.free_spins != 0 && task.spin_round == spinning().progress_count;
}

bool awaits_timer() {
  return settings().clock != Clock::strict && !bubble().closing && next_deadline() != kNever;
}

[[noreturn]] void end_as_spinning() {
  add_note(NoteKind::advice, next_deadline() != kNever && !bubble().closing ? Topic::spinner_holds_clock
                                                                            : Topic::nothing_ends_loop);
  end_run(Ending::spin);
}

/// Only resting tasks have run for the hang timeout, and no timer is set.
void handle_endless_wait() {
  if (std::ranges::any_of(bubble().resting, &Task::may_be_working)) {
    spinning().overdue_at_progress = spinning().progress_count;
    return end_rests();
  }
  if (pause_for_working_children()) return end_rests();
  // The outside works in real time, of which free spins take little.
  if (!bubble().external.empty() && bubble().picker->consult_outside(true)) return;
  end_as_spinning();
}

/// Begins a new stretch of sleep if the run has got somewhere since the last wake-up.
Sleeping& present_sleep() {
  Sleeping& sleep = spinning().sleep;
  const std::uint64_t finished = bubble().tasks.size() - bubble().unfinished;
  const std::uint64_t reached = lane().sites.size + bubble().tasks.size() + finished;
  if (sleep.reached != reached) {
    sleep = {.reached = reached,
             .since = now(),
             .most_earlier_wake_ups = std::max(sleep.most_earlier_wake_ups, sleep.wake_ups)};
  }
  return sleep;
}

std::uint64_t wake_ups_for_hang() { return settings().compute_limit / kHangTimeoutPerWakeUp; }

bool is_endless(const Sleeping& sleep) {
  if (settings().sleep_limit != 0) return sleep.wake_ups >= settings().sleep_limit;
  const std::uint64_t factor = settings().clock == Clock::strict ? kStrictWakeUpFactor : 1;
  const Nanoseconds slept = now() - sleep.since;
  return sleep.wake_ups >= std::max(wake_ups_for_hang() * factor, kWakeUpsBetweenScans) &&
         slept / kSleepFactor >= settings().compute_limit && slept / kLongestSleepsForHang >= sleep.longest;
}

[[noreturn]] void end_as_sleeping(const Sleeping& sleep) {
  const std::uint64_t limit = std::max(sleep.most_earlier_wake_ups + 1, kShownWakeUps);
  end_run(Ending::sleeping, static_cast<std::int32_t>(std::min<std::uint64_t>(limit, INT32_MAX)));
}

}  // namespace

std::uint64_t turns() { return lane().outcome.steps + spinning().free_spins_used; }

bool makes_every_step() { return lane().outcome.steps < settings().unmerged_steps; }

bool take_free_spin(Task& task) {
  if (!has_free_spins(task)) return false;
  use_free_spins(task, 1);
  ++lane().tally.free_spins;
  ++lane().heartbeat;
  return true;
}

void skip_free_spins(Task& task) {
  if (has_free_spins(task)) use_free_spins(task, task.free_spins);
}

void note_costly_turn() {
  ++spinning().costly_turns;
  lane().tally.free_spins += kWeightOfCostlyTurn;
}

void spin(Task& task, Op op, Code code, Object* object) {
  if (take_free_spin(task)) return;
  if (std::exchange(task.spin_round, spinning().progress_count) != spinning().progress_count) task.spins = 0;
  yield(task, {op, object, code}, !makes_every_step() && ++task.spins >= bubble().spins_before_rest);
}

void rest(Task& task, const Operation& operation, bool may_be_working) {
  task.spin_round = spinning().progress_count;
  task.spins = std::max(task.spins, bubble().spins_before_rest);
  task.may_be_working = may_be_working;
  yield(task, operation, true);
  task.may_be_working = false;
}

void note_idle_loop(bool may_yet_end) {
  if (!may_yet_end && !awaits_timer()) {
    bubble().running->yielding = true;  // The report then says that it spins.
    bubble().running->spins = bubble().spins_before_rest;
    end_as_spinning();
  }
  if (!awaits_timer() && !bubble().clock_was_read) return;
  if (std::exchange(spinning().idle_at_progress, spinning().progress_count) != spinning().progress_count)
    note_rest();
}

bool is_overdue() { return spinning().overdue_at_progress == spinning().progress_count; }

void end_rests() {
  for (Task* task : bubble().resting) {
    task->resting = false;
    bubble().ready.insert(*task);
  }
  bubble().resting.clear();
}

void call_at_next_switch_point(void (*action)()) {
  spinning().at_next_switch_point = action;
  bubble().next_check = 0;
}

void note_rest() {
  spinning().busy_since = turns();
  spinning().busy_start = now();
}

void resume_spinners() {
  if (std::exchange(spinning().stuck_at_progress, spinning().progress_count) != spinning().progress_count)
    spinning().stuck_since = turns();
  const std::uint64_t stuck = turns() - spinning().stuck_since;
  if (!awaits_timer() && stuck > static_cast<std::uint64_t>(settings().hang_timeout / kTimePerTurn))
    return handle_endless_wait();
  // Several spinners may be taking turns through memory that is not visible, so their rounds grow slowly.
  const bool is_visible = std::ranges::all_of(bubble().resting, [](const Task* task) {
    return task->pending.object != nullptr && task->pending.object->kind == ObjectKind::memory;
  });
  const std::uint64_t round =
      bubble().resting.size() == 1 ? stuck / 8 : stuck / (awaits_timer() || is_visible ? 512 : 65536);
  for (Task* task : bubble().resting)
    task->free_spins = static_cast<std::uint32_t>(std::min(round, 1UL << 20));
  end_rests();
  if (stuck < kSpinsBeforeRest) return;
  const Nanoseconds owed = time_owed();
  if (awaits_timer() && owed >= next_deadline() - now()) check_sleepers();
  advance_clock(owed);
}

void check_busy_tasks() {
  if (const auto action = std::exchange(spinning().at_next_switch_point, nullptr)) action();
  if (bubble().ready.empty()) return;
  end_rests();
  if (turns() - spinning().busy_since < kBusyTurns) return;
  if (worker.check_busy_task != nullptr) worker.check_busy_task();
  advance_clock(time_owed());
}

void check_sleepers() {
  if (is_preparation()) return;
  Sleeping& sleep = present_sleep();
  if (++sleep.wake_ups % kWakeUpsBetweenScans == 0) {
    for (const VirtualTimers::Entry& timer : this_run().clock.heap)
      sleep.longest = std::max(sleep.longest, timer.deadline - now());
  }
  if (is_endless(sleep)) end_as_sleeping(sleep);
}

void check_sleepers_at_step_limit() {
  const Sleeping& sleep = present_sleep();
  if (sleep.wake_ups >= std::max(wake_ups_for_hang(), kWakeUpsBetweenScans)) end_as_sleeping(sleep);
}

}  // namespace reweave::engine
