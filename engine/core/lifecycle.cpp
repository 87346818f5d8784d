#include "engine/core/lifecycle.h"

#include "engine/base/text.h"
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

/// Unlike this_task, it stays set while the task is uncontrolled, and after it has finished.
[[gnu::tls_model("initial-exec")]] constinit thread_local Task* fiber_task = nullptr;

void run_fiber(Fiber& fiber) {
  Task& task = *static_cast<Task*>(fiber.owner);
  fiber_task = this_task = &task;
  task.entry(task);
  finish_task(task);
}

Task& add_task(Task* parent, Fiber& fiber, Code code) {
  if (fiber.owner == nullptr) fiber.owner = allocate_lasting(sizeof(Task));
  Task& task = *new (fiber.owner) Task;
  variable_of(fiber.thread, fiber_task) = &task;
  task.fiber = &fiber;
  task.id = static_cast<TaskId>(bubble().tasks.size());
  task.name = parent != nullptr ? child_name(parent->name, ++parent->children) : TaskName::root;
  // Sites are kept as return addresses, which point just past their instruction.
  label_pending(task, {Op::start, nullptr, code == nullptr ? nullptr : static_cast<const char*>(code) + 1});
  task.stack_pointer = fiber.stack_high;
  task.last_step = lane().outcome.steps;
  register_object(task.object, ObjectKind::task, raw(task.id));
  bubble().tasks.push(&task);
  bubble().ready.insert(task);
  if (++bubble().unfinished == 2) bubble().crowded_since = bubble().tasks.size();
  lane().outcome.tasks = bubble().tasks.size();
  if (parent != nullptr) record({.kind = EventKind::spawn, .task = task.id, .value = raw(parent->id)});
  note_progress();
  bubble().picker->on_spawn(parent, task);
  if (worker.observer != nullptr) worker.observer->on_spawn(parent, task);
  return task;
}

}  // namespace

void make_run_state() {
  reset_run_memory();
  new (&this_run()) Run;
  new (&this_process()) Process;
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
  if (std::exchange(worker.is_serving, false)) worker.on_fork();
}

void enter_as_root(Picker& picker) {
  bubble().picker = &picker;
  bubble().whole_program = true;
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

Task& create_task(Task* parent, void (*entry)(Task&), Code code, std::size_t stack_bytes) {
  if (bubble().unfinished + this_process().unclaimed.size() >= kMaxTasks) {
    refuse(Message(Topic::too_many_tasks, kMaxTasks));
  }
  if (worker.before_spawn != nullptr) worker.before_spawn();
  if (bubble().tasks.size() == 1 && bubble().whole_program) {
    lane().setup_steps = lane().outcome.steps;
    if (bubble().before_first_spawn != nullptr) bubble().before_first_spawn();
  }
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
  order_release(task, task.object.order);
  if (worker.observer != nullptr) worker.observer->on_finish(task);
  this_task = nullptr;
  task.finished = true;
  record({.kind = EventKind::finish, .task = task.id});
  bubble().ready.erase(task);
  bubble().tasks[raw(task.id)] = nullptr;
  --bubble().unfinished;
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

Task* task_of(pthread_t thread) { return thread == 0 ? nullptr : variable_of(thread, fiber_task); }

}  // namespace reweave::engine
