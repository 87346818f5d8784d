#include "engine/core/lifecycle.h"

#include <algorithm>
#include <cstdlib>
#include "engine/base/text.h"
#include "engine/core/baton.h"
#include "engine/core/ending.h"
#include "engine/core/interrupt.h"
#include "engine/core/locals.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/outside.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/platform/fiber.h"

namespace reweave::engine {
namespace {

/// Unwinding takes microseconds, so a detailed run stops collecting stacks after this many steps.
constexpr std::uint64_t kStepsWithStacks = 100'000;

[[gnu::tls_model("initial-exec")]] constinit thread_local Fiber* own_fiber = nullptr;

void run_fiber(Fiber& fiber) {
  own_fiber = &fiber;
  this_task = &fiber_task();
  fiber_task().entry(fiber_task());
  finish_task(fiber_task());
}

void seat(Task& task, Fiber& fiber) {
  fiber.owner = &task;
  fiber.owner_epoch = run_epoch;
  variable_of(fiber.thread, own_fiber) = &fiber;
  task.fiber = &fiber;
  task.stack_top = fiber.stack_high;
  task.process = this_process().entry;
  task.image = this_process().image;
}

void remove_task(Task& task) {
  task.finished = true;
  record({.kind = EventKind::finish, .task = task.id});
  bubble().ready.erase(task);
  bubble().tasks[raw(task.id)] = nullptr;
  --bubble().unfinished;
  if (task.process != nullptr && task.process->main_task == &task) task.process->main_task = nullptr;
}

bool is_last_of_process(const Task& task) {
  if (task.process->main_task != nullptr && task.process->main_task != &task) return false;
  return std::ranges::none_of(bubble().tasks, [&task](const Task* other) {
    return other != nullptr && other != &task && other->process == task.process;
  });
}

Task& add_task(Task* parent, Fiber& fiber, Code code, bool starts_process = false) {
  Task& task = *new (fiber.owner_epoch == run_epoch ? fiber.owner : allocate_for_run(sizeof(Task))) Task;
  seat(task, fiber);
  task.id = static_cast<TaskId>(bubble().tasks.size());
  task.name =
      parent != nullptr ? child_name(parent->name, parent->children.add(starts_process)) : TaskName::root;
  // Sites are kept as return addresses, which point just past their instruction.
  label_pending(task, {Op::start, nullptr, code == nullptr ? nullptr : static_cast<const char*>(code) + 1});
  task.stack_pointer = fiber.stack_high;
  task.last_step = lane().outcome.steps;
  register_object(task.object, ObjectKind::task, raw(task.id));
  bubble().tasks.push(&task);
  bubble().ready.insert(task);
  if (++bubble().unfinished == 2) bubble().crowded_since = bubble().tasks.size();
  lane().outcome.tasks = bubble().tasks.size();
  if (parent != nullptr) {
    record({.kind = EventKind::spawn,
            .flags = starts_process ? kStartsProcess : std::uint8_t{0},
            .task = task.id,
            .value = raw(parent->id)});
  }
  note_progress();
  bubble().picker->on_spawn(parent, task);
  if (worker.observer != nullptr) worker.observer->on_spawn(parent, task);
  return task;
}

}  // namespace

void make_run_state() {
  reset_run_memory();
  new (&this_run()) Run;
  this_process() = {};
}

void begin_run() {
  while (!this_process().unclaimed.empty()) detach_task(*this_process().unclaimed.front());
  make_run_state();
  reset_log();
  bubble().hashed_objects = settings().version >= 2 ? ~std::uint64_t{0} : 0;
  bubble().stacks_until = lane().order.detailed ? kStepsWithStacks : 0;
  lane().phase = Phase::running;
}

void leave_bubble_in_child() {
  this_task = nullptr;
  if (!std::exchange(worker.is_serving, false)) return;
  worker.has_left_run = true;
  worker.on_fork();
}

void enter_as_root(Picker& picker) {
  bubble().picker = &picker;
  bubble().whole_program = true;
  if (worker.can_trap) this_run().first_process_id = settings().process_id;
  Task& root = add_task(nullptr, host_fiber(), nullptr);
  choose_next(nullptr);
  this_task = &root;
}

void run_as_root(Picker& picker, void (*body)(Task&), void* argument) {
  bubble().picker = &picker;
  Task& root = create_task(nullptr, body, nullptr);
  root.argument = argument;
  root.detached = true;
  switch_fiber(host_fiber(), *choose_next(nullptr)->fiber);
  picker.on_end();
  worker.on_run_end();
  bubble().running = nullptr;
}

void prepare_to_spawn() {
  if (worker.before_spawn != nullptr) worker.before_spawn();
  if (bubble().tasks.size() == 1 && bubble().whole_program) {
    lane().setup_steps = lane().outcome.steps;
    if (bubble().before_first_spawn != nullptr) bubble().before_first_spawn();
  }
}

Task& create_task(Task* parent, void (*entry)(Task&), Code code, std::size_t stack_bytes) {
  if (bubble().unfinished + this_process().unclaimed.size() >= kMaxTasks) {
    refuse(Message(Topic::too_many_tasks, kMaxTasks));
  }
  prepare_to_spawn();
  Fiber* fiber = take_spare_fiber(stack_bytes);
  if (fiber == nullptr) {
    const Uncontrolled uncontrolled;
    fiber = make_fiber(stack_bytes);
    if (fiber == nullptr) refuse(Topic::no_stack);
  }
  fiber->entry = run_fiber;
  fiber->first_float_environment = float_environment();
  add_trait(trait::kStartedThread);
  Task& task = add_task(parent, *fiber, code);
  task.entry = entry;
  if (parent != nullptr && parent->system_state != nullptr) inherit_thread_state(*parent, task);
  return task;
}

void finish_task(Task& task) {
  run_exit_handlers(task);
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (task.process != nullptr && is_last_of_process(task)) std::exit(0);
  order_release(task, task.object.order);
  if (worker.observer != nullptr) worker.observer->on_finish(task);
  this_task = nullptr;
  remove_task(task);
  if (task.id == TaskId::root && !bubble().whole_program) bubble().closing = true;
  set_gate(task.done, true);
  note_progress();

  // A timer may start a task while the next is being chosen, and that must not get this fiber.
  Fiber& own = *task.fiber;
  Task* next = choose_next(nullptr);
  if (task.detached) {
    recycle_fiber(own);
  } else {
    this_process().unclaimed.push(task);
  }
  if (next != nullptr && !is_local(*next)) next = &await_local_task(*next);
  Fiber& target = next != nullptr ? *next->fiber : host_fiber();
  if (&target != &own) switch_fiber(own, target);
}

bool join_task(Task& task, Task& child, Code code, VirtualTime deadline) {
  if (!pass(task, child.done, {Op::join, &child.object, code}, deadline)) return false;
  order_acquire(task, child.object.order);
  return true;
}

void detach_task(Task& child) {
  child.detached = true;
  if (child.queue != &this_process().unclaimed) return;
  this_process().unclaimed.remove(child);
  recycle_fiber(*child.fiber);
}

pthread_t thread_of(const Task& task) { return task.fiber->thread; }

Task* task_of(pthread_t thread) {
  Fiber* const fiber = thread == 0 ? nullptr : variable_of(thread, own_fiber);
  if (fiber == nullptr) return nullptr;
  if (fiber->owner_epoch != run_epoch) {
    // The thread is of an earlier run, or of the parent of this process. Either way it has ended.
    auto& ended = make_for_run<Task>();
    seat(ended, *fiber);
    ended.finished = ended.done.open = true;
    ended.id = TaskId::root;
    register_object(ended.object, ObjectKind::other, 0);
  }
  return static_cast<Task*>(fiber->owner);
}

Fiber& running_fiber() { return *own_fiber; }

Task& fiber_task() { return *static_cast<Task*>(own_fiber->owner); }

Task& add_forked_task(Task& parent, Code code) {
  Task& task = add_task(&parent, *parent.fiber, code, true);
  task.routine = parent.routine;
  task.exit_handlers = parent.exit_handlers;
  task.mutexes_held = parent.mutexes_held;
  task.detached = parent.detached;
  thread_state(task) = thread_state(parent);
  this_task = &task;
  return task;
}

void resume_after_exec(Task& task) {
  seat(task, host_fiber());
  task.routine = nullptr;
  task.exit_handlers = nullptr;
  task.mutexes_held = 0;
  task.detached = false;
  task.done = {.open = false};
  task.memory_state = nullptr;
  InheritedState kept = thread_state(task);
  kept.name = {};
  thread_state(task) = {kept};
  task.process->main_task = &task;
  if (worker.observer != nullptr) worker.observer->on_spawn(nullptr, task);
  this_task = &task;
}

void end_tasks_of(const ProcessEntry& process, const Task* spared) {
  for (Task* task : bubble().tasks) {
    if (task == nullptr || task == spared || task->process != &process) continue;
    // A schedule says where a task was preempted by naming its next operation.
    if (task != bubble().running && task->ready())
      record_long_operation(EventKind::block, raw(Blocking::runnable), *task);
    withdraw_from_waits(*task);
    remove_task(*task);
  }
  note_progress();
}

}  // namespace reweave::engine
