#include "engine/core/ending.h"

#include <cstdio>

#include <csignal>
#include "engine/core/baton.h"
#include "engine/core/lifecycle.h"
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
    if (task.fiber == &running_fiber()) {
      task.stack = capture_stack();
    } else {
      bubble().inspector = &running_fiber();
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

void flush_output() {
  // A pipe may be full, and no task would empty it any more. A parked task may hold the stream's lock.
  if (raw_syscall(SYS_lseek, STDOUT_FILENO, 0, SEEK_CUR) >= 0 || !has_process_table())
    fflush_unlocked(stdout);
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
      if (task == nullptr || (task == bubble().running && !stops_in_the_scheduler(ending))) continue;
      if (task->process == nullptr || task->process->state == ProcessState::running)
        run_in(task->process, [task] { record_pending(*task); });
    }
    bubble().picker->on_end();
  }
  run_in_first_process([] { worker.on_run_end(); });
  run_in_each_process([] { list_modules(); });
}

}  // namespace

void end_program(int status) {
  if (!is_first_process()) worker.on_child_end(CLD_EXITED, status & 0xff);
  if (!bubble().whole_program) fail(Topic::body_called_exit);
  conclude((status & 0xff) == 0 ? Ending::completed : Ending::exit_status, status & 0xff);
}

void end_run(Ending ending, std::int32_t code) {
  conclude(ending, code);
  flush_output();
  // The other processes go with the first.
  run_in_first_process([] {
    flush_output();
    exit_process(1);
  });
  exit_process(1);
}

void note_cause_of_end(const Message& cause, const NoteDetails& details) {
  add_note(is_first_process() ? NoteKind::cause : NoteKind::child_failure, cause, details);
}

void end_by_signal(int signal) {
  if (!is_first_process() && lane().phase != Phase::concluded) worker.on_child_end(CLD_KILLED, signal);
  end_run(Ending::signal, signal);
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
