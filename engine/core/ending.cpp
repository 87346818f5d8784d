#include "engine/core/ending.h"

#include <cstdio>

#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/state.h"
#include "engine/platform/fiber.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

Blocking blocking_of(const Task& task) {
  if (task.outside != nullptr) return Blocking::external;
  if (task.resting || (task.yielding && task.spins >= bubble().spins_before_rest)) return Blocking::spinning;
  return task.ready() ? Blocking::runnable : Blocking::durable;
}

void record_pending(Task& task) {
  if (lane().order.detailed && task.stack == StackId::none && task.pending.op != Op::start) {
    if (&task == bubble().running) {
      task.stack = capture_stack();
    } else {
      bubble().inspector = bubble().running->fiber;
      switch_fiber(*bubble().inspector, *task.fiber);
    }
  }
  record_long_operation(EventKind::pending, raw(blocking_of(task)), task);
  if (task.outside != nullptr) task.outside->explain(task);
}

[[gnu::always_inline]] inline NoteDetails details_here(const volatile void* address) {
  return {.task = bubble().running != nullptr ? bubble().running->id : TaskId::none,
          .stack = capture_stack(),
          .address = reinterpret_cast<std::uintptr_t>(address)};
}

/// A task that ends the run itself is in the middle of its last step, and has nothing pending.
bool stops_in_the_scheduler(Ending ending) {
  return ending == Ending::deadlock || ending == Ending::leak || ending == Ending::external_wait ||
         ending == Ending::spin || ending == Ending::sleeping || ending == Ending::step_limit ||
         ending == Ending::diverged;
}

void conclude(Ending ending, std::int32_t code) {
  this_task = nullptr;
  Lane& shared = lane();
  // Once this is set, a crash in what follows changes nothing.
  if (std::exchange(shared.phase, Phase::concluded) == Phase::concluded) exit_process(1);
  const bool is_doubtful = ending == Ending::deadlock && !uncontrolled_wake().empty();
  if (is_doubtful) add_note(NoteKind::cause, Message(Topic::uncontrolled_wake, uncontrolled_wake()));
  shared.outcome.ending = is_doubtful ? Ending::unmodelled : ending;
  shared.outcome.code = code;
  if (bubble().running != nullptr) {
    for (Task* task : bubble().tasks) {
      if (task != nullptr && (task != bubble().running || stops_in_the_scheduler(ending)))
        record_pending(*task);
    }
    bubble().picker->on_end();
  }
  worker.on_run_end();
  list_modules();
}

}  // namespace

void end_program(int status) {
  if (!bubble().whole_program) fail(Topic::body_called_exit);
  conclude((status & 0xff) == 0 ? Ending::completed : Ending::exit_status, status & 0xff);
}

void end_run(Ending ending, std::int32_t code) {
  conclude(ending, code);
  fflush_unlocked(stdout);  // A parked task may hold the stream's lock.
  exit_process(1);
}

void end_run_here(Ending ending, const Message& cause, const volatile void* address) {
  add_note(NoteKind::cause, cause, details_here(address));
  end_run(ending);
}

void end_run_here(Ending ending, std::string_view cause, const volatile void* address) {
  add_note(NoteKind::cause, cause, details_here(address));
  end_run(ending);
}

void refuse(const Message& cause) {
  add_note(NoteKind::cause, cause);
  bubble().running = nullptr;
  end_run(Ending::refused);
}

void refuse(std::string_view cause) {
  add_note(NoteKind::cause, cause);
  bubble().running = nullptr;
  end_run(Ending::refused);
}

void show_stack(Task& task) {
  task.stack = capture_stack();
  for (;;) switch_fiber(*task.fiber, *bubble().inspector);
}

}  // namespace reweave::engine
