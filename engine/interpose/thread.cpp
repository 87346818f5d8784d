// Interposes the life of a thread: starting, joining, detaching, and what runs when it ends.
#include "engine/interpose/thread.h"

#include <sys/stat.h>
#include <unistd.h>
#include <cstdlib>
#include "engine/core/interrupt.h"
#include "engine/core/locals.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/interpose/deadline.h"
#include "engine/kernel/host/role.h"
#include "engine/kernel/thread/attributes.h"
#include "engine/kernel/time/cycles.h"
#include "engine/platform/fiber.h"
#include "engine/platform/real.h"
#include "engine/platform/stack.h"
#include "engine/sites/sites.h"
#include "engine/worker/start.h"

using namespace reweave;
using namespace reweave::engine;

namespace {

int join(Task& task, Task& child, void** result, Code code, VirtualTime deadline) {
  if (&child == &task) return EDEADLK;
  if (child.detached) return child.joined ? ESRCH : EINVAL;
  if (!join_task(task, child, code, deadline)) return ETIMEDOUT;
  if (result != nullptr) *result = child.result;
  child.joined = true;
  detach_task(child);
  return 0;
}

void run_routine(Task& task) {
  run_until_exit(task, [](Task& self) {
    if (self.interrupted) handle_interruptions(self);
    void* const result = self.routine(self.argument);
    fiber_task().result = result;
  });
}

void run_thread(Task& task) {
  if (task.system_state != nullptr && thread_state(task).given_stack.bytes != 0) {
    run_on_stack(thread_state(task).given_stack.top(), [&] { run_routine(task); });
  } else {
    run_routine(task);
  }
  if (!is_worker()) end_thread_in_child(task);
  if (fiber_task().system_state != nullptr) thread_state(fiber_task()).cancel_enabled = false;
}

}  // namespace

void reweave::engine::end_thread_in_child(Task& task) {
  run_exit_handlers(task);
  // A folder has two links, and one more for each folder in it.
  for (struct stat threads{}; stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 3;) usleep(1000);
  std::exit(0);  // NOLINT(concurrency-mt-unsafe)
}

int reweave::engine::start_thread(pthread_t* thread, const pthread_attr_t* attributes,
                                  void* (*routine)(void*), void* argument, Code code) {
  serve_program_if_asked();  // A library's constructor may get here before main.
  Task* task = current_task();
  if (task == nullptr) {
    note_native_thread();
    if (is_worker() && !std::exchange(worker.has_outside_threads, true)) remove_sites();
    if (worker.has_left_run && is_preparation()) add_trait(trait::kThreadInChild);
    const RealCycleCounter real;
    return REAL(pthread_create)(thread, attributes, routine, argument);
  }
  ThreadAttributes wanted;
  if (const int error = read_attributes(*task, attributes, wanted)) return error;
  Task& child = create_task(task, run_thread, reinterpret_cast<Code>(routine), wanted.stack_bytes);
  child.routine = routine;
  child.argument = argument;
  child.detached = wanted.is_detached;
  if (wanted.state) thread_state(child) = *wanted.state;
  *thread = thread_of(child);
  perform(*task, {Op::spawn, nullptr, code});
  return 0;
}

int reweave::engine::join_thread(pthread_t thread, void** result, Code code) {
  Task* child = is_worker() ? task_of(thread) : nullptr;
  Task* task = current_task();
  if (child != nullptr && task != nullptr) {
    if (!child->finished) cancellation_point(*task);
    return join(*task, *child, result, code, kNever);
  }
  // Destructors run outside the bubble if the main thread left it with pthread_exit.
  if (child == nullptr || !child->finished) return REAL(pthread_join)(thread, result);
  if (result != nullptr) *result = child->result;
  return 0;
}

REWEAVE_INTERPOSER int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                      void* (*routine)(void*), void* argument) noexcept {
  return start_thread(thread, attributes, routine, argument, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_join(pthread_t thread, void** result) {
  return join_thread(thread, result, REWEAVE_CALLER);
}

REWEAVE_INTERPOSER int pthread_tryjoin_np(pthread_t thread, void** result) noexcept {
  Task* child = task_in_same_bubble(thread);
  if (child == nullptr) return REAL(pthread_tryjoin_np)(thread, result);
  const int error = join(*current_task(), *child, result, REWEAVE_CALLER, now());
  if (error != ETIMEDOUT) return error;
  spin(*current_task(), Op::yield, REWEAVE_CALLER);
  return EBUSY;
}

REWEAVE_INTERPOSER int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t clock,
                                            const timespec* time) {
  Task* child = task_in_same_bubble(thread);
  if (child == nullptr) return REAL(pthread_clockjoin_np)(thread, result, clock, time);
  const auto wait = [&, code = REWEAVE_CALLER](VirtualTime deadline) {
    return join(*current_task(), *child, result, code, deadline);
  };
  return time == nullptr ? wait(kNever) : wait_until(clock, time, wait);
}

REWEAVE_INTERPOSER int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* time) {
  return pthread_clockjoin_np(thread, result, CLOCK_REALTIME, time);
}

REWEAVE_INTERPOSER int pthread_detach(pthread_t thread) noexcept {
  Task* child = task_in_same_bubble(thread);
  if (child == nullptr) return REAL(pthread_detach)(thread);
  if (child->detached) return child->joined ? ESRCH : EINVAL;
  detach_task(*child);
  return 0;
}

REWEAVE_INTERPOSER int pthread_key_create(pthread_key_t* key, void (*destructor)(void*)) noexcept {
  const int error = REAL(pthread_key_create)(key, destructor);
  if (error == 0) note_key_created(*key, destructor);
  return error;
}

REWEAVE_INTERPOSER int pthread_key_delete(pthread_key_t key) noexcept {
  note_key_deleted(key);
  return REAL(pthread_key_delete)(key);
}

REWEAVE_INTERPOSER int __cxa_thread_atexit_impl(Destructor destructor, void* object, void* module) {
  Task* task = current_task();
  // exit() runs the main thread's destructors from glibc's own list.
  if (task == nullptr || task->fiber == &host_fiber()) {
    return REAL(__cxa_thread_atexit_impl)(destructor, object, module);
  }
  add_exit_handler(*task, destructor, object);
  return 0;
}
