#include "engine/core/baton.h"

#include <linux/futex.h>
#include <sys/wait.h>

#include <cerrno>

#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {
namespace {

/// What a process is given the baton for.
enum class Errand : std::uint8_t {
  resume,  ///< Bubble::running is one of its tasks.
  pick,    ///< The process that ran last has no tasks any more.
  call,
  reply,
};

/// How often the first process looks whether the holder still lives, and the others whether the first does.
constexpr Nanoseconds kHolderCheckInterval = std::chrono::milliseconds(10);
constexpr Nanoseconds kOrphanCheckInterval = std::chrono::milliseconds(500);

}  // namespace

struct Baton {
  std::atomic<ProcessEntry*> holder;
  ProcessEntry* sender;
  pid_t first_real_id;
  Errand errand;
  void (*function)(void*);
  alignas(16) std::array<char, kRemoteCallBytes> bytes;
};

namespace {

Baton& baton() { return *this_run().baton; }

void set_holder(ProcessEntry& holder) {
  lane().running_process = holder.real_id;
  baton().holder = &holder;
}

void pass_baton(ProcessEntry& to, Errand errand) {
  baton().sender = this_process().entry;
  baton().errand = errand;
  set_holder(to);
  to.has_baton = 1;
  raw_syscall(SYS_futex, &to.has_baton, FUTEX_WAKE, 1);
}

/// For the first process. The holder, if it has died with the baton.
ProcessEntry* find_dead_holder(siginfo_t& end) {
  ProcessEntry* const holder = baton().holder;
  const pid_t real_id = std::atomic_ref(holder->real_id);
  if (holder == this_process().entry || real_id == 0) return nullptr;
  const long error =
      raw_syscall(SYS_waitid, P_PID, real_id, &end, WEXITED | WNOHANG | WNOWAIT | __WALL, nullptr);
  // A process that ends in good order passes the baton on first.
  return (error != 0 || end.si_pid != 0) && baton().holder == holder ? holder : nullptr;
}

/// A program that cannot be loaded ends before the engine starts in it. Any other death may have come in the
/// middle of a change to the run's state.
void take_back_baton(ProcessEntry& dead, const siginfo_t& end) {
  set_holder(*this_process().entry);
  if (dead.state != ProcessState::executing || end.si_pid == 0) {
    dead.state = ProcessState::zombie;
    end_run(Ending::killed, end.si_code == CLD_KILLED || end.si_code == CLD_DUMPED ? end.si_status : SIGKILL);
  }
  const Uncontrolled uncontrolled;
  worker.on_failed_load(dead, end.si_code, end.si_status);
  baton().errand = Errand::pick;
}

void await_baton() {
  std::atomic<std::uint32_t>& has_baton = this_process().entry->has_baton;
  const timespec interval = to_timespec(is_first_process() ? kHolderCheckInterval : kOrphanCheckInterval);
  while (has_baton.exchange(0) == 0) {
    if (raw_syscall(SYS_futex, &has_baton, FUTEX_WAIT, 0, &interval) != -ETIMEDOUT) continue;
    if (!is_first_process()) {
      // A change of user cancels the signal that Linux would send when the first process ends.
      if (raw_syscall(SYS_getppid) != baton().first_real_id) exit_process(1);
    } else if (siginfo_t end{}; ProcessEntry* dead = find_dead_holder(end)) {
      return take_back_baton(*dead, end);
    }
  }
}

/// Calls may nest, so the bytes leave the baton while the function runs.
void answer_call() {
  ProcessEntry& caller = *baton().sender;
  alignas(16) auto bytes = baton().bytes;
  {
    const Uncontrolled uncontrolled;
    baton().function(bytes.data());
  }
  baton().bytes = bytes;
  const bool has_ended = this_process().entry->has_ended();
  pass_baton(caller, Errand::reply);
  if (has_ended) exit_process(0);
}

/// Answers calls until the baton comes for another reason.
Errand await_errand() {
  for (await_baton(); baton().errand == Errand::call; await_baton()) answer_call();
  return baton().errand;
}

Task& await_pick() {
  while (await_errand() == Errand::pick) {
    // This process has a task for as long as the run lasts, so there is always one to pick.
    Task& next = *choose_next(nullptr);
    if (is_local(next)) break;
    pass_baton(*next.process, Errand::resume);
  }
  return *bubble().running;
}

}  // namespace

void make_process_table() {
  auto& first = make_for_run<ProcessEntry>();
  first.id = first.group = this_run().first_process_id;
  first.session = first.id - 1;
  first.real_id = baton().first_real_id = static_cast<pid_t>(raw_syscall(SYS_getpid));
  first.main_task = bubble().tasks[0];
  process_table().entries.push(&first);
  process_table().by_real_id[static_cast<std::uint64_t>(first.real_id)] = &first;
  for (Task* task : bubble().tasks) {
    if (task != nullptr) task->process = &first;
  }
  this_process().entry = &first;
  set_holder(first);
}

Task& await_local_task(Task& next) {
  pass_baton(*next.process, Errand::resume);
  return await_pick();
}

void lend_baton_for_birth(ProcessEntry& child) { set_holder(child); }

void await_birth(ProcessEntry& child, long result) {
  if (result < 0) return set_holder(*this_process().entry);
  std::atomic_ref(child.real_id) = static_cast<pid_t>(result);
  await_errand();
}

void return_baton_at_birth(ProcessEntry& parent) {
  pass_baton(parent, Errand::reply);
  await_pick();
}

void give_up_baton() { pass_baton(first_process(), Errand::pick); }

ProcessEntry& baton_holder() { return *baton().holder; }

bool holds_baton() { return !has_process_table() || baton().holder == this_process().entry; }

void call_remotely(ProcessEntry& process, void (*function)(void*), void* bytes, std::size_t size) {
  baton().function = function;
  std::memcpy(baton().bytes.data(), bytes, size);
  pass_baton(process, Errand::call);
  await_errand();
  std::memcpy(bytes, baton().bytes.data(), size);
}

}  // namespace reweave::engine
