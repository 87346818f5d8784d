// Interposes pthread_once and the guards of static variables.
#include <cxxabi.h>
#include <pthread.h>

#include "engine/core/observer.h"
#include "engine/core/real.h"
#include "engine/sync/once.h"

using namespace reweave::engine;
using __cxxabiv1::__cxa_guard_abort;
using __cxxabiv1::__cxa_guard_acquire;
using __cxxabiv1::__cxa_guard_release;

namespace {

/// The routine may throw, and may fork.
class OnceScope {
 public:
  OnceScope(const void* flag, Code code) : flag_(flag), code_(code) {
    if (Task* task = current_task()) enter_once(*task, flag, code);
  }
  ~OnceScope() {
    if (Task* task = current_task()) leave_once(*task, flag_, code_);
  }
  OnceScope(const OnceScope&) = delete;
  OnceScope& operator=(const OnceScope&) = delete;

 private:
  const void* flag_;
  Code code_;
};

}  // namespace

REWEAVE_INTERPOSER int pthread_once(pthread_once_t* flag, void (*routine)()) {
  const OnceScope scope(flag, REWEAVE_CALLER);
  return REAL(pthread_once)(flag, routine);
}

namespace __cxxabiv1 {

extern "C" int __cxa_guard_acquire(__guard* guard) {
  Task* task = current_task();
  if (task != nullptr) enter_once(*task, guard, REWEAVE_CALLER);
  const int must_initialise = REAL(__cxa_guard_acquire)(guard);
  if (task != nullptr && must_initialise == 0) leave_once(*task, guard, REWEAVE_CALLER);
  return must_initialise;
}

extern "C" void __cxa_guard_release(__guard* guard) noexcept {
  if (Task* task = current_task()) leave_once(*task, guard, REWEAVE_CALLER);
  if (observer != nullptr && current_task() != nullptr) observer->on_guard_release(*current_task(), guard);
  REAL(__cxa_guard_release)(guard);
}

extern "C" void __cxa_guard_abort(__guard* guard) noexcept {
  if (Task* task = current_task()) leave_once(*task, guard, REWEAVE_CALLER);
  REAL(__cxa_guard_abort)(guard);
}

}  // namespace __cxxabiv1
