#include "engine/snapshot/snapshot.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <string_view>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/dispatch/trap.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/host/scratch.h"
#include "engine/platform/raw_syscall.h"
#include "engine/platform/stack.h"
#include "engine/snapshot/address_space.h"
#include "engine/snapshot/area.h"
#include "engine/snapshot/effects.h"
#include "engine/snapshot/hot_set.h"
#include "engine/snapshot/keeper.h"
#include "engine/snapshot/log_prefix.h"
#include "engine/snapshot/open_files.h"
#include "engine/snapshot/page_map.h"

namespace reweave::engine::snapshot {
namespace {

constexpr std::uintptr_t kSideStackTop = address_of(Area::stack) + (std::size_t{1} << 20);

/// What the runs since the last restore have done.
struct Changes {
  ForkCause obstacle;
  SignalSet actions = 0;
  bool made_descriptors = false;
  bool used_descriptors = false;
  bool wrote = false;
  bool changed_files = false;
  bool changed_directory = false;
  bool changed_umask = false;
};

struct Control {
  Checkpoint checkpoint;
  Hooks hooks;
  long process;
  bool is_taken;
  bool can_fork;
  bool has_log;  ///< The run had begun.
  RunStart start;
  Changes changes;

  SignalSet mask;
  SignalSet one_shot_actions;  ///< Those that the delivery of their signal resets.
  std::array<SignalAction, kLastSignal + 1> actions;
  long umask;
  InputPipe input;  ///< A worker that the keeper forks has a pipe of its own.
  FolderPath directory;
  struct stat directory_status;
};

Control& control() { return in_area<Control>(Area::control); }

/// A child inherits the watcher, and one that shares the worker's memory may even call it.
bool is_own_process() { return plain_syscall(SYS_getpid, {}) == control().process; }

/// Nothing is watched after this, not even the exit, so the supervisor is told the reason at once.
void give_up_restoring(long number) {
  control().changes.obstacle = {ForkReason::system_call, static_cast<std::uint16_t>(number)};
  if (is_own_process()) lane().tally.fork_cause = control().changes.obstacle;
}

/// Through /proc/self/mem a program can write to any page, its code included.
bool is_own_memory(long fd) {
  std::array<char, 32> path{};
  raw_syscall(SYS_readlink, short_path(Text("/proc/self/fd/", fd)), path.data(), path.size() - 1);
  const std::string_view name = path.data();
  return name.starts_with("/proc/") && name.ends_with("/mem");
}

/// Notes what the call is about to do. Returns false if that could not be undone.
bool prepare_for(Effect effect, long number, const SystemCallWords& words) {
  Changes& changes = control().changes;
  const auto fd = static_cast<int>(words[effect == Effect::replaces_descriptor ? 1 : 0]);
  switch (effect) {
    case Effect::none:
    case Effect::reveals_process_id:
      return true;
    case Effect::changes_memory:
      return prepare_memory_call(number, words);
    case Effect::changes_action:
      if (fd >= 1 && fd <= kLastSignal) changes.actions |= signal_bit(fd);
      return true;
    case Effect::changes_umask:
      return changes.changed_umask = true;
    case Effect::changes_directory:
      return changes.changed_directory = true;
    case Effect::opens_to_write:
    case Effect::changes_files:
      changes.changed_files = true;
      [[fallthrough]];
    case Effect::opens_to_read:
    case Effect::makes_descriptor:
      return changes.made_descriptors = true;
    case Effect::reaches_out:
      changes.wrote = true;
      [[fallthrough]];
    case Effect::reads_descriptor:
      return changes.used_descriptors = true;
    case Effect::writes_descriptor:
      return changes.wrote = true;
    case Effect::changes_descriptor:
      return !is_snapshot_descriptor(fd);
    case Effect::closes_descriptor:
    case Effect::replaces_descriptor:
      changes.made_descriptors = true;
      // A copy that was kept for the restore would keep the program's input from ending.
      if (fd == (*worker.input_pipe).writer) return false;
      return (effect == Effect::replaces_descriptor && fd == static_cast<int>(words[0])) ||
             prepare_to_close(fd);
    case Effect::exits:
      if (words[0] == 0 && control().hooks.before_exit != nullptr && is_own_process())
        control().hooks.before_exit();
      return true;
    default:
      return false;
  }
}

long watch_run(long number, const SystemCallWords& words) {
  const Effect effect = effect_of(number, words);
  if (effect == Effect::none) return plain_syscall(number, words);
  system_call_watcher = nullptr;
  if (!prepare_for(effect, number, words)) {
    give_up_restoring(number);
    return plain_syscall(number, words);
  }
  system_call_watcher = watch_run;  // The call may block, and a signal's handler make others.
  const long result = plain_syscall(number, words);
  if (effect != Effect::changes_memory && effect != Effect::opens_to_write) return result;
  system_call_watcher = nullptr;
  if (effect == Effect::changes_memory ? note_memory_call(number, words, result) : !is_own_memory(result)) {
    system_call_watcher = watch_run;
  } else {
    give_up_restoring(number);
  }
  return result;
}

/// Whether a snapshot can still be taken after the call.
bool keeps_set_up_private(Effect effect, long number, const SystemCallWords& words) {
  const auto fd = static_cast<int>(words[0]);
  switch (effect) {
    case Effect::reveals_process_id:
      control().can_fork = control().can_fork && controls_children();  // Then the program sees other IDs.
      return true;
    case Effect::none:
    case Effect::changes_action:
    case Effect::changes_umask:
    case Effect::changes_process:
    case Effect::opens_to_read:
      return true;
    case Effect::changes_memory:
      return number != SYS_mmap || (words[3] & MAP_SHARED) == 0 ||
             ((words[3] & MAP_ANONYMOUS) == 0 && (words[2] & PROT_WRITE) == 0);
    case Effect::reads_descriptor:
      return was_opened_in_set_up(fd) || (fd == STDIN_FILENO && !lane().input.is_pipe);
    case Effect::writes_descriptor:
      return fd == STDOUT_FILENO || fd == STDERR_FILENO;
    case Effect::changes_descriptor:
      return was_opened_in_set_up(fd) && number == SYS_fcntl && words[1] == F_SETFD;
    case Effect::closes_descriptor:
      if (!was_opened_in_set_up(fd)) return false;
      note_closed_in_set_up(fd);
      return true;
    default:
      return false;
  }
}

long watch_set_up_call(long number, const SystemCallWords& words) {
  const Effect effect = effect_of(number, words);
  if (keeps_set_up_private(effect, number, words)) {
    const long result = plain_syscall(number, words);
    if (effect == Effect::opens_to_read) note_opened_in_set_up(result);
    return result;
  }
  system_call_watcher = nullptr;
  if (effect != Effect::exits && is_own_process()) control().hooks.before_sharing();
  return system_call_watcher != nullptr ? system_call_watcher(number, words) : plain_syscall(number, words);
}

bool has_pending_signal() {
  SignalSet pending = 0;
  raw_syscall(SYS_rt_sigpending, &pending, sizeof pending);
  return pending != 0;
}

void note_process_state() {
  Control& saved = control();
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &saved.mask, sizeof saved.mask);
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    raw_syscall(SYS_rt_sigaction, signal, nullptr, &saved.actions[signal], sizeof(SignalSet));
    if ((saved.actions[signal].flags & SA_RESETHAND) != 0) saved.one_shot_actions |= signal_bit(signal);
  }
  saved.umask = raw_syscall(SYS_umask, 0);
  raw_syscall(SYS_umask, saved.umask);
  raw_syscall(SYS_getcwd, saved.directory.data(), saved.directory.size());
  raw_syscall(SYS_stat, ".", &saved.directory_status);
  saved.input = *worker.input_pipe;
}

/// Returns false if the working directory has been moved since.
bool undo_process_changes() {
  const Control& saved = control();
  for (SignalSet left = saved.changes.actions | saved.one_shot_actions; left != 0; left &= left - 1) {
    const int signal = std::countr_zero(left) + 1;
    raw_syscall(SYS_rt_sigaction, signal, &saved.actions[signal], nullptr, sizeof(SignalSet));
  }
  if (saved.changes.changed_umask) raw_syscall(SYS_umask, saved.umask);
  if (!saved.changes.changed_directory) return true;
  struct stat status{};
  return raw_syscall(SYS_chdir, saved.directory.data()) == 0 && raw_syscall(SYS_stat, ".", &status) == 0 &&
         status.st_dev == saved.directory_status.st_dev && status.st_ino == saved.directory_status.st_ino;
}

void resume_in_new_worker() {
  control().start = RunStart::forked;
  resume_checkpoint(control().checkpoint);
}

/// On the side stack, so that the keeper can go on without writing to the snapshot.
void fork_keeper() {
  Control& saved = control();
  note_process_state();
  saved.is_taken = !has_pending_signal() && note_open_files(saved.can_fork) &&
                   (!saved.has_log || save_log_prefix()) && note_address_space();
  saved.is_taken = saved.is_taken && start_keeper(saved.input.writer, resume_in_new_worker);
}

/// The keeper has the old pipe too, and until it gets to close that, the input would not end.
void renew_input_pipe() {
  if (!lane().input.is_pipe) return;
  reset_standard_input(-1);
  control().input = *worker.input_pipe;
}

void start_forked_worker() {
  control().process = raw_syscall(SYS_getpid);
  enable_traps();
  renew_input_pipe();
  rewind_output(false);
}

ForkReason restore_on_side_stack() {
  Control& saved = control();
  const Changes& changes = saved.changes;
  release_descriptors();
  if (has_pending_signal() || !undo_process_changes() || (changes.changed_files && !renew_scratch_folder()) ||
      (changes.used_descriptors && !rewind_files()))
    return ForkReason::unsupported;
  if (changes.wrote || changes.changed_files) rewind_output(true);
  const std::optional<long> faults = undo_memory_calls();
  const ForkReason reason = faults ? put_pages_back(*faults) : ForkReason::unsupported;
  if (reason != ForkReason::none) return reason;
  saved.start = RunStart::restored;
  resume_checkpoint(saved.checkpoint);
}

}  // namespace

bool map_areas() {
  const auto map = [](AddressRange range, int flags) {
    return raw_syscall(SYS_mmap, range.begin, size_of(range), PROT_READ | PROT_WRITE,
                       flags | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) >= 0;
  };
  const AddressRange own{address_of(Area::stack), kAreas.end};
  if (!map({kAreas.begin, own.begin}, MAP_SHARED) || !map(own, MAP_PRIVATE)) return false;
  raw_syscall(SYS_madvise, own.begin, size_of(own), MADV_NOHUGEPAGE);
  return true;
}

void watch_set_up(const Hooks& hooks) {
  control().hooks = hooks;
  control().process = raw_syscall(SYS_getpid);
  control().can_fork = control().has_log = true;
  system_call_watcher = watch_set_up_call;
}

bool is_watching_set_up() { return system_call_watcher == watch_set_up_call; }

std::optional<RunStart> take(const Hooks& hooks) {
  Control& saved = control();
  system_call_watcher = nullptr;
  saved.hooks = hooks;
  saved.process = raw_syscall(SYS_getpid);
  saved.can_fork = saved.can_fork || !saved.has_log;
  Task* const task = std::exchange(this_task, nullptr);
  const RunStart start =
      set_checkpoint(saved.checkpoint, fork_keeper, kSideStackTop) ? control().start : RunStart::fresh;
  this_task = task;
  if (!saved.is_taken) return std::nullopt;

  *worker.input_pipe = saved.input;
  if (start == RunStart::fresh) renew_input_pipe();
  if (start == RunStart::forked) start_forked_worker();
  if (start != RunStart::restored) rewind_files();
  if (start != RunStart::fresh && saved.has_log) put_log_prefix_back(start == RunStart::restored);
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &saved.mask, nullptr, sizeof saved.mask);
  saved.changes = {};
  system_call_watcher = watch_run;
  return start;
}

bool can_fork() { return control().can_fork; }

bool is_taken() { return control().is_taken; }

ForkCause obstacle() {
  const Outcome& outcome = lane().outcome;
  ForkCause& cause = control().changes.obstacle;
  if (outcome.has(trait::kStartedChild | trait::kSharedRun)) {
    cause = {ForkReason::child_process};
  } else if (worker.has_outside_threads) {
    cause = {ForkReason::outside_thread};
  } else if (outcome.has(kTouchesOutside)) {
    cause = {ForkReason::outside_world};
  } else if (outcome.has(trait::kReadInput) && lane().input.is_pipe) {
    cause = {ForkReason::system_call, SYS_read};  // What has been taken from the pipe cannot be put back.
  }
  return cause;
}

void release_descriptors() {
  const SystemCallWatcher watcher = std::exchange(system_call_watcher, nullptr);
  if (std::exchange(control().changes.made_descriptors, false)) undo_descriptor_calls();
  system_call_watcher = watcher;
}

void restore() {
  system_call_watcher = nullptr;
  traps_system_calls = false;
  use_thread_of(control().checkpoint);
  run_on_stack(kSideStackTop, [] {
    this_task = nullptr;
    control().hooks.after_failed_restore(restore_on_side_stack());
  });
  __builtin_unreachable();
}

std::uint64_t hash_shared_state() { return fold(hash_open_descriptors(), hash_shared_mappings()); }

std::uint64_t count_written_pages() {
  std::uint64_t count = 0;
  run_on_stack(kSideStackTop, [&count] {
    const auto ranges = note_address_space() ? writable_memory() : std::nullopt;
    PageMap map;
    for (const AddressRange range : ranges.value_or(std::span<const AddressRange>()))
      map.find_written(range, [&count](std::uintptr_t /*page*/) { ++count; });
  });
  return count;
}

}  // namespace reweave::engine::snapshot
