// Waiting loops: what the scheduler and the clock do about tasks that keep running, or keep waking.
//
// The unit is the turn: a step, or an iteration of a waiting loop that makes none. A turn stands for 100 ns,
// about what a yield or a contended lock takes natively. All of the policy counts turns, so it replays.
//
// A loop that repeats itself is a wait. engine/spin notices the repetition and calls `spin`. After 16 spins
// in which nothing has happened the task rests, which lets the others run under any strategy. When only
// resting tasks are left they get a round of free spins, which make no steps. Each round is an eighth as long
// as the wait so far, so 20 million turns take about 130 steps.
//
// Work is not waiting. Unless the clock is strict it moves at 100 ns a turn while tasks keep running, whether
// they spin or work: a loop that reads the clock until a deadline looks like one that logs the time of each
// item. A hurried clock gains with the cube of the turns instead, and covers an hour in 330,000 of them. It
// is hurried only
//
//   - once the run has used half of Settings::max_steps, so that no timer is out of its reach;
//   - while the whole state of the program is seen to recur (spin/locked_polling.h);
//   - if the campaign has found that the program's loops end sooner with it, and so wait for time
//     (replay/search/clock_pace.h).
//
// A wait that nothing can end is a hang: no timer is set, and only resting tasks have run for
// Settings::hang_timeout, or 20 million turns.
//
// Slow is not hung. A task that reaches no switch point is sampled by the watchdog. It is a hang only if its
// loop is shown never to end by itself (spin/polling.h). Otherwise it is computing, and after ten hang
// timeouts of CPU time the run is inconclusive.
//
// Sleeping for ever is a hang. Tasks that only wake and sleep again reach no new place in the code, and none
// starts or ends. That must hold for two hours, far beyond what a native test waits for; for
// 262,144 wake-ups, so that a test may simulate days; and for 32 times the longest sleep, so that a slow
// task gets to finish beside a quick one. The first two grow with the hang timeout.
#pragma once

#include "engine/core/state.h"
#include "engine/core/task.h"

namespace reweave::engine {

inline constexpr Nanoseconds kTimePerTurn{100};

/// How many turns the run has made.
std::uint64_t turns();

/// See Settings::unmerged_steps. While it holds, a loop's operations must be performed like any others.
bool makes_every_step();

/// A step that gives way, such as Op::yield. Makes no step if the task has a free spin.
void spin(Task& task, Op op, Code code, Object* object = nullptr);

/// A step after which the task rests at once: until another has got somewhere, or none can. If it
/// `may_be_working`, the run is not called a hang on its account, but becomes overdue.
void rest(Task& task, const Operation& operation, bool may_be_working = false);

/// The only task that can run has been shown to go round without changing anything. Unless a timer is set, or
/// it `may_yet_end` for another reason, that ends the run.
void note_idle_loop(bool may_yet_end);

/// Whether the run would now be a hang, if the tasks that may be working were known to be waiting.
bool is_overdue();

/// Uses up one of the task's free spins, if it has any.
bool take_free_spin(Task& task);

/// Lets the task's free spins pass as if it had made them.
void skip_free_spins(Task& task);

/// The present turn costs microseconds of real time, as a system call does, so fewer such turns are made at
/// the native pace.
void note_costly_turn();

void end_rests();

/// Something happened that a spinning task could be waiting for.
inline void note_progress() {
  ++this_run().spinning.progress_count;
  if (!bubble().resting.empty()) [[unlikely]]
    end_rests();
}

/// Has `action` called once, before the next step of any task.
void call_at_next_switch_point(void (*action)());

// The rest is for the core.

/// The bubble has been idle, so nothing has been busy for long.
void note_rest();

/// Called when only resting tasks are left. Makes some task ready, or ends the run.
void resume_spinners();

/// Called every so many steps.
void check_busy_tasks();

/// Called before the clock moves to the next timer because nothing else can happen. May end the run.
void check_sleepers();

/// Called when the steps have run out. Ends the run if sleepers have used them up.
void check_sleepers_at_step_limit();

}  // namespace reweave::engine
