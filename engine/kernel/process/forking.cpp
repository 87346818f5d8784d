#include "engine/kernel/process/forking.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>

#include "engine/core/baton.h"
#include "engine/core/interrupt.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/probe.h"
#include "engine/core/scheduler.h"
#include "engine/kernel/fd/ready_list.h"
#include "engine/kernel/fd/signal_file.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/net/gateway.h"
#include "engine/kernel/process/run_memory.h"
#include "engine/kernel/process/wrappers.h"
#include "engine/platform/process_memory.h"
#include "engine/sync/plain_lock.h"
#include "engine/sync/rwlock.h"

namespace reweave::engine {

/// The frames above a call of vfork, as the parent has them.
struct ParentStack {
  static constexpr std::size_t kMostWords = 2048;

  std::span<volatile std::uint64_t> words;
  std::uint64_t* copy = nullptr;
};

namespace {

/// Each is a real process.
constexpr std::uint32_t kMostProcesses = 1000;
/// Zombies are reaped in bunches, since that takes the baton to the first process.
constexpr std::uint32_t kZombiesPerReaping = 32;
/// What posix_spawn gives its child beyond the room for the arguments.
constexpr std::size_t kSpawnStackBytes = std::size_t{32} << 10;

void reap_real_zombies() {
  Vector<pid_t>& zombies = process_table().real_zombies;
  for (std::uint32_t index = zombies.size(); index-- > 0;) {
    if (raw_syscall(SYS_wait4, zombies[index], nullptr, WNOHANG | __WALL, nullptr) == 0) continue;
    zombies[index] = zombies.back();
    zombies.pop();
  }
}

ProcessEntry& make_child_entry(pid_t id) {
  auto& child = make_for_run<ProcessEntry>();
  child.id = id;
  child.parent = this_process().entry;
  child.group = child.parent->group;
  child.session = child.parent->session;
  return child;
}

void list_process(ProcessEntry& child, pid_t real_id) {
  std::atomic_ref(child.real_id) = real_id;
  process_table().entries.push(&child);
  process_table().by_real_id[static_cast<std::uint64_t>(real_id)] = &child;
}

void remember_parent_stack(Task& task, std::uintptr_t position) {
  const StackRange given = thread_state(task).given_stack;
  const AddressRange stack =
      given.holds(position) ? AddressRange{given.low, given.top()} : stack_of(*task.fiber);
  if (!stack.has(position)) return;
  ParentStack& kept = *this_process().parent_stack;
  kept.words = {reinterpret_cast<std::uint64_t*>(position),
                std::min((stack.end - position) / sizeof(std::uint64_t), ParentStack::kMostWords)};
  kept.copy = static_cast<std::uint64_t*>(allocate_lasting(kept.words.size_bytes()));
  // A word at a time, since AddressSanitizer's memcpy would object to the red zones of a stack.
  for (std::size_t index = 0; index < kept.words.size(); ++index) kept.copy[index] = kept.words[index];
}

/// Returns the child's task. Whatever of the parent's Process is not named here, the child starts without.
Task& become_child(Task& forker, ProcessEntry& entry, bool is_debugged) {
  raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  list_process(entry, real_process_id());
  if (is_first_process()) {
    close_inherited_gateways();
    close_input_writer();
    close_wrapper_files();
  }
  const Process parent = std::exchange(this_process(), {});
  this_process().entry = &entry;
  this_process().is_child = true;
  this_process().image = parent.image;
  this_process().forks = parent.forks + 1;
  ++run_epoch;
  if (is_debugged) take_debugger_along();
  for (const SharedMapping& mapping : parent.shared_mappings) this_process().shared_mappings.push(mapping);
  inherit_descriptors(*parent.entry->descriptors);
  close_inherited_ready_lists(*parent.entry);
  inherit_signal_files(parent);
  if (worker.observer != nullptr) worker.observer->on_fork();
  Task& task = add_forked_task(forker, nullptr);
  entry.main_task = &task;
  entry.object = {.id = task.object.id, .kind = task.object.kind, .address = task.object.address};
  inherit_rwlocks(parent, forker, task);
  inherit_spin_locks(parent);
  return task;
}

}  // namespace

bool can_fork_into_run(long flags) {
  constexpr long kSharedWithParent = CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SETTLS;
  constexpr long kKnownByRealId = CLONE_NEWPID | CLONE_PIDFD | CLONE_PARENT | CLONE_PTRACE;
  return controls_children() && (flags & CSIGNAL) == SIGCHLD &&
         (flags & (kSharedWithParent | kKnownByRealId)) == 0 &&
         (flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM;
}

long fork_into_run(Task& task, CallWords words, std::uintptr_t stack) {
  prepare_to_spawn();
  share_run();
  if (process_table().entries.size() >= kMostProcesses)
    end_as_unmodelled(Text("more than ", kMostProcesses, " processes at once"));
  if (process_table().real_zombies.size() >= kZombiesPerReaping)
    run_in_first_process([] { reap_real_zombies(); });
  const long flags = words[0];
  const auto new_stack = static_cast<std::uintptr_t>(std::exchange(words[1], 0));
  words[0] =
      (flags & ~(CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID)) | (is_first_process() ? 0 : CLONE_PARENT);
  ProcessEntry& parent = *this_process().entry;
  ProcessEntry& child =
      make_child_entry(this_run().first_process_id + static_cast<pid_t>(bubble().tasks.size()));
  const bool is_debugged = offer_fork_to_debugger();
  lend_baton_for_birth(child);
  const long result = pass_to_kernel(SYS_clone, words);
  if (result != 0) {
    await_birth(child, result);
    if (result < 0) return result;
    add_trait(trait::kStartedThread);
    if ((flags & CLONE_PARENT_SETTID) != 0) *reinterpret_cast<pid_t*>(words[2]) = child.id;
    return child.id;
  }
  worker.on_birth();
  Task& own = become_child(task, child, is_debugged);
  if ((flags & CLONE_VM) != 0) remember_parent_stack(own, stack);
  if ((flags & CLONE_VFORK) != 0) child.suspended_parent = &task;
  if (new_stack != 0) thread_state(own).given_stack = {new_stack - kSpawnStackBytes, kSpawnStackBytes};
  return_baton_at_birth(parent);
  if (own.interrupted) handle_interruptions(own);
  return 0;
}

void await_vfork_child(Task& task, pid_t child, Code code) {
  ProcessEntry* entry = find_process(child);
  if (entry != nullptr && entry->suspended_parent != nullptr)
    park(task, {Op::wait_for_child, &entry->object, code});
  if (entry != nullptr) order_acquire(task, entry->object.order);
}

void write_back_parent_stack() {
  const ParentStack* kept = this_process().parent_stack.if_made();
  const Task* parent = this_process().entry->suspended_parent;
  if (kept == nullptr || parent == nullptr || parent->finished) return;
  for (std::size_t index = 0; index < kept->words.size(); ++index) {
    const std::uint64_t word = kept->words[index];
    if (std::exchange(kept->copy[index], word) != word)
      run_in(parent->process, [place = &kept->words[index], word] { *place = word; });
  }
}

void resume_vfork_parent(ProcessEntry& child) {
  if (Task* parent = std::exchange(child.suspended_parent, nullptr)) wake(*parent);
}

void add_external_process(pid_t real_id) {
  ProcessEntry& child = make_child_entry(real_id);
  child.state = ProcessState::external;
  child.has_left_run = true;
  list_process(child, real_id);
  register_object(child.object, ObjectKind::other, 0);
}

}  // namespace reweave::engine
