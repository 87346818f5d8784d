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
#include "engine/kernel/host/process_ids.h"

namespace reweave::engine {
namespace {

/// The kernel's PID_MAX_LIMIT.
constexpr int kFirstThreadId = 1 << 22;

std::size_t mask_words() { return (cpu_count() + 63) / 64; }

}  // namespace

int thread_id_of(const Task& task) {
  if (task.process != nullptr && task.process->main_task == &task) return task.process->id;
  if (controls_children()) return this_run().first_process_id + static_cast<int>(raw(task.id));
  return task.id == TaskId::root ? real_process_id() : kFirstThreadId + static_cast<int>(raw(task.id));
}

Task* main_task() { return has_process_table() ? this_process().entry->main_task : bubble().tasks[0]; }

Task* task_with_thread_id(int id) {
  // glibc has the real ID in the main thread's control block.
  if (id <= kFirstThreadId) return id == real_process_id() ? main_task() : nullptr;
  if (const ProcessEntry* process = find_process(id)) return process->main_task;
  const auto index =
      static_cast<std::uint32_t>(id - (controls_children() ? this_run().first_process_id : kFirstThreadId));
  return index < bubble().tasks.size() ? bubble().tasks[index] : nullptr;
}

pid_t real_id_for(pid_t id) {
  if (id <= kFirstThreadId) return id;
  const Task* task = task_with_thread_id(id);
  const ProcessEntry* process = task != nullptr ? task->process : find_process(id);
  if (process != nullptr) return process->real_id;
  return task != nullptr || id == own_process_id() ? real_process_id() : id;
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
  words[0] = real_id_for(call.get<pid_t>(0));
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
