// Tasks that run without getting anywhere.
//
// A task that has yielded many times since anything last happened must rest, which lets the others run under
// any strategy. When only resting tasks are left they get a round of free spins, which make no steps, and the
// rounds grow. All of it is counted rather than timed, so it replays.
//
// Unless the clock is strict, it advances while tasks spin or stay busy: at first as fast as a real
// machine would take, then ever faster, so that polling for an hour does not take an hour. Settings::patience
// delays the speed-up.
#pragma once

#include "engine/core/state.h"
#include "engine/core/task.h"

namespace reweave::engine {

/// See Settings::unmerged_steps. While it holds, a loop's operations must be performed like any others.
bool makes_every_step();

/// A step that gives way, such as Op::yield. Makes no step if the task has a free spin.
void spin(Task& task, Op op, Code code, Object* object = nullptr);

/// Uses up one of the task's free spins, if it has any.
bool take_free_spin(Task& task);

void end_rests();

/// Something happened that a spinning task could be waiting for.
inline void note_progress() {
  ++this_run().spinning.progress_count;
  if (!bubble().resting.empty()) [[unlikely]]
    end_rests();
}

// The rest is for the core.

/// The bubble has been idle, so nothing has been busy for long.
void note_rest();

/// Called when only resting tasks are left. Makes some task ready, or ends the run.
void resume_spinners();

/// Called every so many steps while tasks are ready.
void check_busy_tasks();

}  // namespace reweave::engine
