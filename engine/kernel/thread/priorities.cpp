#include "engine/kernel/thread/priorities.h"

#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "engine/core/state.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/thread/threads.h"

namespace reweave::engine {
namespace {

/// The system call getpriority, and RLIMIT_NICE, count down from this.
constexpr int kNicenessBase = 20;

/// The first version of the kernel's `struct sched_attr`.
struct SchedulingAttributes {
  std::uint32_t size;
  std::int32_t policy;
  std::uint64_t flags;
  std::int32_t niceness;
  std::int32_t priority;
  std::array<std::uint64_t, 3> deadline_times;
};

constexpr std::uint64_t kResetOnForkFlag = 1;

bool has_capability(int capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  raw_syscall(SYS_capget, &header, sets.data());
  return (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

bool may_raise_priority(int resource, int level) {
  rlimit limit{};
  raw_syscall(SYS_getrlimit, resource, &limit);
  return static_cast<rlim_t>(level) <= limit.rlim_cur || has_capability(CAP_SYS_NICE);
}

Task* task_named(const Call& call, std::size_t index) {
  return call.get<int>(index) == 0 ? &call.task : task_with_thread_id(call.get<int>(index));
}

int niceness_of(Task& task) {
  const std::optional<int> own = thread_state(task).niceness;
  return own ? *own : kNicenessBase - static_cast<int>(raw_syscall(SYS_getpriority, PRIO_PROCESS, 0));
}

long set_niceness(Task& task, int wanted) {
  wanted = std::clamp(wanted, -kNicenessBase, kNicenessBase - 1);
  // The main thread's niceness is the real thread's, so that child processes inherit it.
  if (bubble().whole_program && &task == main_task()) {
    for (Task* other : bubble().tasks) {
      if (other != nullptr && other != &task && is_local(*other))
        thread_state(*other).niceness = niceness_of(*other);
    }
    return raw_syscall(SYS_setpriority, PRIO_PROCESS, 0, wanted);
  }
  if (wanted < niceness_of(task) && !may_raise_priority(RLIMIT_NICE, kNicenessBase - wanted)) return -EACCES;
  thread_state(task).niceness = wanted;
  return 0;
}

long get_attributes(const Call& call, Task& task) {
  // The kernel checks the arguments, and fills in the size and the fields of later versions.
  const long error = raw_syscall(SYS_sched_getattr, 0, call.words[1], call.words[2], call.words[3]);
  if (error != 0) return error;
  auto& attributes = *call.get<SchedulingAttributes*>(1);
  const ThreadState& state = thread_state(task);
  attributes.policy = state.policy & ~SCHED_RESET_ON_FORK;
  attributes.flags = state.policy != attributes.policy ? kResetOnForkFlag : 0;
  attributes.priority = state.priority;
  attributes.niceness = state.priority == 0 ? niceness_of(task) : 0;
  return 0;
}

long set_attributes(const Call& call, Task& task) {
  const auto* attributes = call.get<const SchedulingAttributes*>(1);
  if (attributes == nullptr || call.get<int>(2) != 0) return -EINVAL;
  if (attributes->size != 0 && attributes->size < sizeof *attributes) return -E2BIG;
  if (attributes->policy == SCHED_DEADLINE) end_as_unmodelled("SCHED_DEADLINE");
  if ((attributes->flags & ~kResetOnForkFlag) != 0) end_as_unmodelled("the flags of sched_setattr");
  InheritedState changed = thread_state(task);
  const int policy = attributes->policy | (attributes->flags != 0 ? SCHED_RESET_ON_FORK : 0);
  if (const long error = set_scheduling(changed, policy, attributes->priority)) return error;
  const bool takes_niceness = attributes->policy == SCHED_OTHER || attributes->policy == SCHED_BATCH;
  if (takes_niceness && set_niceness(task, attributes->niceness) != 0) return -EPERM;
  thread_state(task).policy = changed.policy;
  thread_state(task).priority = changed.priority;
  return 0;
}

}  // namespace

long set_scheduling(InheritedState& thread, int policy, int priority) {
  const long lowest = raw_syscall(SYS_sched_get_priority_min, policy & ~SCHED_RESET_ON_FORK);
  const long highest = raw_syscall(SYS_sched_get_priority_max, policy & ~SCHED_RESET_ON_FORK);
  if (lowest < 0 || priority < lowest || priority > highest || policy == SCHED_DEADLINE) return -EINVAL;
  if (priority > thread.priority && !may_raise_priority(RLIMIT_RTPRIO, priority)) return -EPERM;
  thread.policy = policy;
  thread.priority = priority;
  return 0;
}

long control_scheduling(const Call& call) {
  Task* task = task_named(call, 0);
  if (task == nullptr) {
    // pthread_getattr_np asks by the ID in a thread's control block, which is that of a thread long gone.
    return call.number == SYS_sched_getaffinity ? fill_cpu_mask(call.get<std::size_t>(1), call.get<void*>(2))
                                                : call.pass_on();
  }
  ThreadState& state = thread_state(*task);
  switch (call.number) {
    case SYS_sched_getaffinity:
      return get_affinity(*task, call.get<std::size_t>(1), call.get<void*>(2));
    case SYS_sched_setaffinity:
      return set_affinity(state, call.get<std::size_t>(1), call.get<const void*>(2));
    case SYS_sched_setscheduler:
      return call.words[2] == 0 ? -EINVAL : set_scheduling(state, call.get<int>(1), *call.get<const int*>(2));
    case SYS_sched_setparam:
      return call.words[1] == 0 ? -EINVAL : set_scheduling(state, state.policy, *call.get<const int*>(1));
    case SYS_sched_getparam:
      if (call.words[1] == 0) return -EINVAL;
      *call.get<int*>(1) = state.priority;
      return 0;
    case SYS_sched_getattr:
      return get_attributes(call, *task);
    case SYS_sched_setattr:
      return set_attributes(call, *task);
    default:
      return state.policy;
  }
}

long control_niceness(const Call& call) {
  Task* task = call.get<int>(0) == PRIO_PROCESS ? task_named(call, 1) : nullptr;
  if (task == nullptr) return call.pass_on();
  return call.number == SYS_getpriority ? kNicenessBase - niceness_of(*task)
                                        : set_niceness(*task, call.get<int>(2));
}

long control_io_priority(const Call& call) {
  // From <linux/ioprio.h>.
  constexpr int kOneThread = 1;
  constexpr int kClassShift = 13;
  constexpr int kRealTimeClass = 1;
  constexpr int kLastClass = 3;
  constexpr int kLevelMask = 7;
  Task* task = call.get<int>(0) == kOneThread ? task_named(call, 1) : nullptr;
  if (task == nullptr) return call.pass_on();
  std::optional<int>& own = thread_state(*task).io_priority;
  if (call.number == SYS_ioprio_get) return own ? *own : raw_syscall(SYS_ioprio_get, kOneThread, 0);
  const int wanted = call.get<std::uint16_t>(2);
  const int io_class = wanted >> kClassShift;
  if (io_class > kLastClass || (io_class == 0 && (wanted & kLevelMask) != 0)) return -EINVAL;
  if (io_class == kRealTimeClass && !has_capability(CAP_SYS_NICE) && !has_capability(CAP_SYS_ADMIN))
    return -EPERM;
  own = wanted;
  return 0;
}

}  // namespace reweave::engine
