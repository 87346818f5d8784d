// Interposes pthread_once and the guards of static variables.
#include <cxxabi.h>
#include <pthread.h>

#include "engine/core/observer.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/platform/glibc_sync.h"
#include "engine/platform/real.h"
#include "engine/platform/static_guard.h"
#include "engine/sync/once.h"

using namespace reweave::engine;

namespace {

/// Compiled code calls nothing for a guard that has been released. An exhaustive search would then never
/// learn that another task might have come first. So for it the guard stays unreleased, and its spare word
/// says that the variable is ready.
bool is_marked_ready(__cxxabiv1::__guard* guard) { return spare_word(guard) != 0; }

bool is_done(__cxxabiv1::__guard* guard) { return is_released(guard) || is_marked_ready(guard); }

bool must_stay_visible(const __cxxabiv1::__guard* guard) {
  return current_task() != nullptr && makes_every_step() && bubble().unfinished > 1 && !is_once_silent(guard);
}

/// The routine may throw, and may fork.
class OnceScope {
 public:
  OnceScope(const pthread_once_t* flag, Code code) : flag_(flag), code_(code) {
    Task* task = current_task();
    if (task == nullptr) return;
    has_left_ = has_run(flag) && skip_finished_once(*task, flag);
    if (has_left_) return;
    enter_once(*task, flag, has_run(flag), code);
    // The engine's own calls, which only some runs make, must not decide the steps.
    has_left_ = makes_every_step() && has_run(flag) && was_once_left(flag);
    if (has_left_) pass_once_by(*task, flag);
  }
  ~OnceScope() {
    if (Task* task = current_task(); task != nullptr && !has_left_) leave_once(*task, flag_, code_);
  }
  OnceScope(const OnceScope&) = delete;
  OnceScope& operator=(const OnceScope&) = delete;

 private:
  const void* flag_;
  Code code_;
  bool has_left_ = false;
};

}  // namespace

REWEAVE_INTERPOSER int pthread_once(pthread_once_t* flag, void (*routine)()) {
  const OnceScope scope(flag, REWEAVE_CALLER);
  return REAL(pthread_once)(flag, routine);
}

namespace __cxxabiv1 {

extern "C" int __cxa_guard_acquire(__guard* guard) {
  Task* task = current_task();
  if (task != nullptr) enter_once(*task, guard, is_done(guard), REWEAVE_CALLER);
  if (is_marked_ready(guard)) {
    if (task != nullptr) pass_once_by(*task, guard);
    if (!must_stay_visible(guard)) release_guard(guard);
    return 0;
  }
  const bool must_initialise = acquire_guard(guard);
  if (task != nullptr && !must_initialise) leave_once(*task, guard, REWEAVE_CALLER);
  return must_initialise ? 1 : 0;
}

extern "C" void __cxa_guard_release(__guard* guard) noexcept {
  if (Task* task = current_task()) leave_once(*task, guard, REWEAVE_CALLER);
  if (worker.observer != nullptr && current_task() != nullptr)
    worker.observer->on_guard_release(*current_task(), guard);
  if (must_stay_visible(guard)) {
    spare_word(guard) = 1;
    abort_guard(guard);
  } else {
    release_guard(guard);
  }
}

extern "C" void __cxa_guard_abort(__guard* guard) noexcept {
  if (Task* task = current_task()) leave_once(*task, guard, REWEAVE_CALLER);
  abort_guard(guard);
}

}  // namespace __cxxabiv1
