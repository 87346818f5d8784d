// Interposes the calls that glibc makes by a thread's ID. That of a task's control block is of a thread long
// gone, and may by now be another process's.
#include <pthread.h>

#include <cerrno>
#include <cstring>

#include "engine/core/interrupt.h"
#include "engine/interpose/thread.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/thread/attributes.h"
#include "engine/kernel/thread/priorities.h"
#include "engine/kernel/thread/threads.h"
#include "engine/platform/real.h"

using namespace reweave::engine;

namespace {

constexpr std::size_t kNameBytes = 16;

int error_of(long result) { return result < 0 ? static_cast<int>(-result) : 0; }

}  // namespace

REWEAVE_INTERPOSER int pthread_getattr_np(pthread_t thread, pthread_attr_t* attributes) noexcept {
  const int error = REAL(pthread_getattr_np)(thread, attributes);
  if (Task* task = task_in_same_bubble(thread); task != nullptr && error == 0)
    describe_thread(*task, *attributes);
  return error;
}

REWEAVE_INTERPOSER int pthread_setname_np(pthread_t thread, const char* name) noexcept {
  Task* task = task_in_same_bubble(thread);
  if (task == nullptr) return REAL(pthread_setname_np)(thread, name);
  if (std::strlen(name) >= kNameBytes) return ERANGE;
  name_task(*task, name);
  return 0;
}

REWEAVE_INTERPOSER int pthread_getname_np(pthread_t thread, char* name, size_t size) noexcept {
  Task* task = task_in_same_bubble(thread);
  if (task == nullptr) return REAL(pthread_getname_np)(thread, name, size);
  if (size < kNameBytes) return ERANGE;
  get_task_name(*task, name);
  return 0;
}

REWEAVE_INTERPOSER int pthread_setaffinity_np(pthread_t thread, size_t bytes,
                                              const cpu_set_t* mask) noexcept {
  Task* task = task_in_same_bubble(thread);
  if (task == nullptr) return REAL(pthread_setaffinity_np)(thread, bytes, mask);
  return error_of(set_affinity(thread_state(*task), bytes, mask));
}

REWEAVE_INTERPOSER int pthread_getaffinity_np(pthread_t thread, size_t bytes, cpu_set_t* mask) noexcept {
  if (Task* task = task_in_same_bubble(thread)) return error_of(get_affinity(*task, bytes, mask));
  // OpenMP counts the CPUs this way in its constructor.
  return cpu_count() != 0 ? error_of(fill_cpu_mask(bytes, mask))
                          : REAL(pthread_getaffinity_np)(thread, bytes, mask);
}

REWEAVE_INTERPOSER int pthread_setschedparam(pthread_t thread, int policy,
                                             const sched_param* parameters) noexcept {
  Task* task = task_in_same_bubble(thread);
  if (task == nullptr) return REAL(pthread_setschedparam)(thread, policy, parameters);
  return error_of(set_scheduling(thread_state(*task), policy, parameters->sched_priority));
}

REWEAVE_INTERPOSER int pthread_setschedprio(pthread_t thread, int priority) noexcept {
  Task* task = task_in_same_bubble(thread);
  if (task == nullptr) return REAL(pthread_setschedprio)(thread, priority);
  return error_of(set_scheduling(thread_state(*task), thread_state(*task).policy, priority));
}

REWEAVE_INTERPOSER int pthread_getschedparam(pthread_t thread, int* policy,
                                             sched_param* parameters) noexcept {
  Task* task = task_in_same_bubble(thread);
  if (task == nullptr) return REAL(pthread_getschedparam)(thread, policy, parameters);
  *policy = thread_state(*task).policy;
  parameters->sched_priority = thread_state(*task).priority;
  return 0;
}

REWEAVE_INTERPOSER pid_t id_of_thread(pthread_t thread) noexcept {
  Task* task = task_in_same_bubble(thread);
  return task != nullptr ? thread_id_of(*task) : REAL_AS(id_of_thread, "pthread_gettid_np")(thread);
}
REWEAVE_ONLY_FOR_VERSION(id_of_thread, "pthread_gettid_np@GLIBC_2.42");
