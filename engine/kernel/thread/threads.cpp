#include "engine/kernel/thread/threads.h"

#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "engine/core/ending.h"
#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/host/machine.h"

namespace reweave::engine {
namespace {

/// The kernel's PID_MAX_LIMIT.
constexpr int kFirstThreadId = 1 << 22;

std::size_t mask_words() { return (cpu_count() + 63) / 64; }

}  // namespace

int thread_id_of(const Task& task) {
  if (task.id == TaskId::root) return static_cast<int>(raw_syscall(SYS_getpid));
  return kFirstThreadId + static_cast<int>(raw(task.id));
}

Task* task_with_thread_id(int id) {
  if (id <= kFirstThreadId) return id == raw_syscall(SYS_getpid) ? bubble().tasks[0] : nullptr;
  const auto index = static_cast<std::uint32_t>(id - kFirstThreadId);
  return index < bubble().tasks.size() ? bubble().tasks[index] : nullptr;
}

void name_task(Task& task, std::string_view name) {
  auto& kept = thread_state(task).name;
  kept = {};
  add_note(NoteKind::task_name, name.substr(0, name.copy(kept.data(), kept.size() - 1)), {task.id});
}

void get_task_name(Task& task, char* out) {
  const auto& name = thread_state(task).name;
  if (name[0] == '\0') {
    raw_syscall(SYS_prctl, PR_GET_NAME, out);
  } else {
    std::ranges::copy(name, out);
  }
}

long get_affinity(Task& task, std::size_t bytes, void* mask) {
  const long size = fill_cpu_mask(bytes, mask);
  const std::uint64_t* own = thread_state(task).affinity;
  if (size > 0 && own != nullptr) std::memcpy(mask, own, static_cast<std::size_t>(size));
  return size;
}

long set_affinity(InheritedState& thread, std::size_t bytes, const void* mask) {
  const std::size_t size = mask_words() * sizeof(std::uint64_t);
  auto* kept = static_cast<unsigned char*>(allocate_for_run(size));
  fill_cpu_mask(size, kept);
  bool any = false;
  for (std::size_t at = 0; at < size; ++at) {
    kept[at] &= at < bytes ? static_cast<const unsigned char*>(mask)[at] : 0;
    any |= kept[at] != 0;
  }
  if (!any) return -EINVAL;
  thread.affinity = reinterpret_cast<const std::uint64_t*>(kept);
  return 0;
}

int cpu_of(Task& task) {
  const std::uint64_t* mask = task.system_state != nullptr ? thread_state(task).affinity : nullptr;
  int cpu = 0;
  if (mask == nullptr) return cpu;
  for (; *mask == 0; ++mask) cpu += 64;
  return cpu + std::countr_zero(*mask);
}

long pass_on_for_process(const Call& call) {
  CallWords words = call.words;
  if (task_with_thread_id(call.get<int>(0)) != nullptr) words[0] = 0;
  return pass_to_kernel(call.number, words);
}

long control_process(const Call& call) {
  switch (call.get<int>(0)) {
    case PR_SET_NAME:
      name_task(call.task, {call.get<const char*>(1), strnlen(call.get<const char*>(1), 15)});
      return 0;
    case PR_GET_NAME:
      get_task_name(call.task, call.get<char*>(1));
      return 0;
    case PR_SET_SYSCALL_USER_DISPATCH:
      end_run_here(Ending::escaped, Topic::own_dispatch);
    default:
      return call.pass_on();
  }
}

}  // namespace reweave::engine
