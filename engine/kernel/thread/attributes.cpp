#include "engine/kernel/thread/attributes.h"

#include <sched.h>
#include <sys/mman.h>

#include <cerrno>
#include <csignal>

#include "engine/core/state.h"
#include "engine/kernel/thread/priorities.h"
#include "engine/kernel/thread/threads.h"
#include "engine/platform/fiber.h"
#include "engine/platform/glibc.h"

namespace reweave::engine {
namespace {

constexpr std::size_t kGuardUnit = 4096;

/// A fiber's stack reserves no memory, so the kernel is asked whether it would grant a thread one this large.
bool is_stack_granted(std::size_t bytes) {
  constexpr std::size_t kAlwaysGranted = std::size_t{256} << 20;
  if (bytes <= kAlwaysGranted) return true;
  const long address =
      raw_syscall(SYS_mmap, 0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return address >= 0 && raw_syscall(SYS_munmap, address, bytes) == 0;
}

int read_given(Task& parent, const pthread_attr_t& given, ThreadAttributes& wanted) {
  const auto state = [&]() -> ThreadState& {
    if (!wanted.state) static_cast<InheritedState&>(wanted.state.emplace()) = thread_state(parent);
    return *wanted.state;
  };
  int value = 0;
  pthread_attr_getdetachstate(&given, &value);
  wanted.is_detached = value == PTHREAD_CREATE_DETACHED;

  pthread_attr_getstacksize(&given, &wanted.stack_bytes);
  void* low = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&given, &low, &bytes);
  // glibc keeps the top, which is null if no stack was given.
  const std::uintptr_t top = reinterpret_cast<std::uintptr_t>(low) + bytes;
  if (top != 0 && !has_sanitized_fibers())
    state().given_stack = {top - wanted.stack_bytes, wanted.stack_bytes};
  if (top == 0 && !is_stack_granted(wanted.stack_bytes)) return EAGAIN;
  pthread_attr_getguardsize(&given, &bytes);
  bytes = top != 0 ? 0 : (bytes + kGuardUnit - 1) / kGuardUnit * kGuardUnit;
  if (bytes != kGuardUnit) state().guard_bytes = bytes;

  if (sigset_t mask; pthread_attr_getsigmask_np(&given, &mask) == 0) state().blocked = kernel_form(mask);
  // glibc reports every CPU if none was chosen.
  if (cpu_set_t cpus;
      pthread_attr_getaffinity_np(&given, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) != CPU_SETSIZE) {
    if (const long error = set_affinity(state(), sizeof cpus, &cpus)) return static_cast<int>(-error);
  }
  pthread_attr_getinheritsched(&given, &value);
  if (value != PTHREAD_EXPLICIT_SCHED) return 0;
  sched_param parameters{};
  pthread_attr_getschedpolicy(&given, &value);
  pthread_attr_getschedparam(&given, &parameters);
  return static_cast<int>(-set_scheduling(state(), value, parameters.sched_priority));
}

}  // namespace

int read_attributes(Task& parent, const pthread_attr_t* given, ThreadAttributes& wanted) {
  if (given != nullptr) return read_given(parent, *given, wanted);
  // The program may have changed the defaults.
  pthread_attr_t defaults;
  if (const int error = pthread_getattr_default_np(&defaults)) return error;
  pthread_attr_getstacksize(&defaults, &wanted.stack_bytes);
  pthread_attr_destroy(&defaults);
  return 0;
}

void describe_thread(Task& task, pthread_attr_t& attributes) {
  const ThreadState& state = thread_state(task);
  const Fiber& fiber = *task.fiber;
  pthread_attr_setdetachstate(&attributes, task.detached ? PTHREAD_CREATE_DETACHED : PTHREAD_CREATE_JOINABLE);
  if (cpu_set_t cpus{}; get_affinity(task, sizeof cpus, &cpus) > 0)
    pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);
  const sched_param parameters{state.priority};
  pthread_attr_setschedpolicy(&attributes, state.policy);
  pthread_attr_setschedparam(&attributes, &parameters);
  if (&fiber == &host_fiber()) return;
  pthread_attr_setguardsize(&attributes, state.guard_bytes);
  if (has_sanitized_fibers()) return;  // Their stacks are larger, as glibc has said.
  const StackRange stack = state.given_stack.bytes != 0
                               ? state.given_stack
                               : StackRange{fiber.stack_end - fiber.stack_bytes, fiber.stack_bytes};
  pthread_attr_setstack(&attributes, reinterpret_cast<void*>(stack.low), stack.bytes);
}

}  // namespace reweave::engine
