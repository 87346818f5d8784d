#include "engine/kernel/thread/exiting.h"

#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/platform/code_owner.h"

namespace reweave::engine {
namespace {

void step_in_exit(Op op, Code code) {
  Task* task = current_task();
  if (task != nullptr && task->exit_call != nullptr && bubble().unfinished > 1 && varies(Variation::exit))
    perform(*task, {op, nullptr, code != nullptr ? code : task->exit_call});
}

}  // namespace

/// A run that exits with an error has failed already, and another task could only hide why.
void begin_exit(Task& task, int status) {
  task.exit_call = (status & 0xff) == 0 ? task.pending.code : nullptr;
}

void step_before_exit_handler(void* handler) {
  if (owner_of_code(reinterpret_cast<std::uintptr_t>(handler)) != CodeOwner::program) return;
  // Sites are kept as return addresses, which point just past their instruction.
  step_in_exit(Op::exit_handler, static_cast<char*>(handler) + 1);
}

void step_before_process_ends() { step_in_exit(Op::terminate, nullptr); }

void explain_exit_in_progress() {
  for (const Task* task : bubble().tasks) {
    if (task == nullptr || task == bubble().running || task->exit_call == nullptr ||
        bubble().running == nullptr || task->process != bubble().running->process)
      continue;
    add_note(NoteKind::remark, Topic::failed_during_exit);
    return;
  }
}

}  // namespace reweave::engine
