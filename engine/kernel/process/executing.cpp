#include "engine/kernel/process/executing.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "engine/base/environment.h"
#include "engine/core/baton.h"
#include "engine/core/lifecycle.h"
#include "engine/core/log.h"
#include "engine/core/probe.h"
#include "engine/core/scheduler.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/fd/file_locks.h"
#include "engine/kernel/fd/ready_list.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/kernel/host/process_ids.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/net/gateway.h"
#include "engine/kernel/net/udp_calls.h"
#include "engine/kernel/process/children.h"
#include "engine/kernel/process/exiting.h"
#include "engine/kernel/process/forking.h"
#include "engine/kernel/process/run_memory.h"
#include "engine/kernel/signal/signals.h"
#include "engine/kernel/signal/timers.h"
#include "engine/kernel/time/cycles.h"
#include "engine/platform/executable_file.h"
#include "engine/protocol/sanitizers.h"

namespace reweave::engine {

/// What the old program leaves for the new one.
struct Handover {
  Task* task;
  Process process;
  Text path;
  Vector<int> closed;  ///< The descriptors that exec closes.
  SignalSet ignored;   ///< Of the signals that the engine has claimed.
  SignalSet first_signal_mask;
  decltype(Worker::lane_path) lane_path;
  const CapturedOutput* captured_output;
  const InputPipe* input_pipe;
};

namespace {

struct ExecTarget {
  explicit ExecTarget(const Call& call)
      : first(call.number == SYS_execveat ? 1 : 0),
        folder(first == 1 ? call.fd() : AT_FDCWD),
        own_path("/proc/self/fd/", folder) {
    const char* given = call.get<const char*>(first);
    path = first == 1 && (call.get<int>(4) & AT_EMPTY_PATH) != 0 && *given == '\0' ? short_path(own_path)
                                                                                   : given;
  }

  std::size_t first;  ///< Which argument is the path. The arguments and the variables follow.
  int folder;
  Text own_path;
  const char* path;
};

/// In this process's own memory, which exec frees.
char* joined(std::initializer_list<std::string_view> parts) {
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  char* const text = static_cast<char*>(allocate_lasting(size + 1));
  char* end = text;
  for (const std::string_view part : parts) end = std::ranges::copy(part, end).out;
  return text;
}

const char* engine_file() {
  Dl_info engine{};
  dladdr(&worker, &engine);
  return engine.dli_fname;
}

/// `given`, with what loads the engine and leads it to the run. copy_invocation takes that out again.
char** variables_with_engine(char* const* given, int lane_file, std::uint32_t cpus) {
  const auto value_of = [given](const char* name) {
    const char* value = find_variable(given, name);
    return std::string_view(value != nullptr ? value : "");
  };
  LastingVector<char*> list;
  const std::string_view preloaded = value_of("LD_PRELOAD");
  list.push(joined({"LD_PRELOAD=", engine_file(), preloaded.empty() ? "" : ":", preloaded}));
  list.push(joined({Text(kChildVariable, "=", lane_file, " ", real_process_id())}));
  list.push(joined({Text(kCpusVariable, "=", cpus, " ", to_absolute(now()).tv_sec)}));
  for (const char* name : kSanitizerVariables)
    list.push(joined({name, "=", value_of(name), kSanitizerOptions}));
  const std::uint32_t own = list.size();
  for (; given != nullptr && *given != nullptr; ++given) {
    const std::string_view name(*given, std::strcspn(*given, "="));
    if (std::none_of(list.begin(), list.begin() + own,
                     [name](const char* entry) { return defines(entry, name); }))
      list.push(*given);
  }
  list.push(nullptr);
  return list.begin();
}

Vector<int> descriptors_closed_on_exec() {
  Vector<int> closed;
  for (int fd = 0; fd <= highest_descriptor(); ++fd) {
    if (find_description(fd) != nullptr && (raw_syscall(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC) != 0)
      closed.push(fd);
  }
  return closed;
}

/// For descriptors that the kernel has closed.
void forget_descriptors(Task& task, const Vector<int>& closed) {
  // All go first, or finishing one could use the number of another.
  Vector<Description*> descriptions;
  for (const int fd : closed) {
    descriptions.push(uninstall(fd));
    ++descriptions.back()->descriptors;
  }
  for (Description* description : descriptions) {
    --description->descriptors;
    if (description->link != nullptr) finish_closing(task, *description);
  }
  note_file_unlocked(task);
}

SignalSet ignored_claimed_signals() {
  SignalSet ignored = 0;
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    if (is_claimed(signal) && program_action(signal).is_ignore()) ignored |= signal_bit(signal);
  }
  return ignored;
}

long execute_with_engine(const Call& call, const ExecTarget& target, int lane_file, std::uint32_t cpus) {
  ProcessEntry& entry = *this_process().entry;
  CallWords words = call.words;
  words[target.first + 2] =
      syscall_word(variables_with_engine(call.get<char* const*>(target.first + 2), lane_file, cpus));
  release_address_space();
  process_table().handover = &make_for_run<Handover>(Handover{
      &call.task, this_process(), Text(target.path), descriptors_closed_on_exec(), ignored_claimed_signals(),
      worker.first_signal_mask, worker.lane_path, &hand_over_captured_output(), &hand_over_input_pipe()});
  hand_over_probe();
  entry.state = ProcessState::executing;
  const RealCycleCounter real;
  // The watchdog's signal would end a program that has no handler for it yet.
  const SignalSet real_time_signals = ~SignalSet{0} << __SIGRTMIN;
  SignalSet before = 0;
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &real_time_signals, &before, sizeof before);
  const long error = pass_to_kernel(call.number, words);
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
  entry.state = ProcessState::running;
  raw_syscall(SYS_close, lane_file);
  return error;
}

/// Leaves the real signals as exec would find them in a program without the engine.
void restore_real_signals(SignalSet blocked) {
  const SignalSet all = ~SignalSet{0};
  const timespec no_time{};
  while (raw_syscall(SYS_rt_sigtimedwait, &all, nullptr, &no_time, sizeof all) > 0) {
  }
  release_claimed_signals();
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    const SignalAction default_action;
    if (program_action(signal).has_handler()) change_action(signal, &default_action, nullptr);
  }
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, nullptr, sizeof blocked);
}

[[noreturn]] void execute_natively(const Call& call, const ExecTarget& target, std::string_view obstacle) {
  ProcessEntry& entry = *this_process().entry;
  add_note(NoteKind::remark, Message(Topic::native_program, target.path, obstacle));
  add_note(NoteKind::executed, std::string_view(target.path), {.task = call.task.id});
  release_address_space();
  stop_timers(this_process(), false);
  offer_input_to_child();
  end_tasks_of(entry, &call.task);
  const Vector<int> closed = descriptors_closed_on_exec();
  // fexecve's descriptor is needed until then.
  for (const int fd : closed) {
    if (fd != target.folder) raw_syscall(SYS_close, fd);
  }
  forget_descriptors(call.task, closed);
  prepare_sockets_for_child();
  run_in_each_process([] { leave_all_udp_to_kernel(); });
  raw_syscall(SYS_setpgid, 0, 0);
  entry.has_left_run = true;
  ++entry.executions;
  run_in_first_process([real_id = entry.real_id] { note_child(real_id); });
  release_process(entry, ProcessState::external);
  const RealCycleCounter real;
  restore_real_signals(thread_state(call.task).blocked);
  give_up_baton();
  call.pass_on();
  exit_process(127);
}

/// The first process has the search's own state, and the watch over external children.
bool may_first_process_execute() {
  return lane().outcome.has(trait::kStartedThread) && !has_children_since(0) &&
         lane().plan.method != Method::exhaustive;
}

std::uint8_t number_of_image() {
  Vector<std::uint64_t>& images = process_table().images;
  const std::uint64_t hash = hash_of_modules();
  const auto number = std::ranges::find(images, hash) - images.begin();
  if (number == images.size()) images.push(hash);
  return static_cast<std::uint8_t>(std::min<std::ptrdiff_t>(number, UINT8_MAX));
}

}  // namespace

std::optional<long> execute_in_run(const Call& call) {
  if (is_first_process() && !may_first_process_execute()) return std::nullopt;
  const ExecTarget target(call);
  // A search of PATH makes no step for each miss.
  struct stat status{};
  if (const long error = raw_syscall(SYS_newfstatat, target.folder, target.path, &status, 0); error != 0)
    return error;
  if (!S_ISREG(status.st_mode)) return -EACCES;
  perform(call.task, {Op::exec, nullptr, call.code});
  const std::uint32_t cpus = cpu_count();
  const Uncontrolled uncontrolled;
  std::string_view obstacle = obstacle_to_control(target.folder, target.path);
  const int lane_file =
      obstacle.empty() && raw_syscall(SYS_access, engine_file(), R_OK) == 0 ? open_lane_file() : -1;
  if (lane_file >= 0) {
    share_run();
    return execute_with_engine(call, target, lane_file, cpus);
  }
  if (is_first_process()) return std::nullopt;
  if (raw_syscall(SYS_faccessat, target.folder, target.path, X_OK) != 0) return -EACCES;
  execute_natively(call, target, obstacle.empty() ? "it has no access to reweave's files" : obstacle);
}

void take_over_process() {
  const Handover& handover = *process_table().handover;
  const Process& old = handover.process;
  Process& own = this_process() = {};
  own.entry = old.entry;
  own.is_child = old.is_child;
  own.signal_state = old.signal_state;
  own.signal_files = old.signal_files;
  own.program_timers = old.program_timers;
  own.descriptor_table = old.descriptor_table;
  own.image = number_of_image();
  own.entry->state = ProcessState::running;
  ++own.entry->executions;
  end_tasks_of(*own.entry, handover.task);
  stop_timers(own, true);
  worker.first_signal_mask = handover.first_signal_mask;
  worker.lane_path = handover.lane_path;
  take_over_captured_output(*handover.captured_output);
  take_over_input_pipe(*handover.input_pipe);
  take_over_scratch_folder();
  take_over_probe();
  hold_kernel_signals(~SignalSet{0});
  const SignalAction ignore{reinterpret_cast<SignalHandler>(std::uintptr_t{1})};
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    if ((handover.ignored & signal_bit(signal)) != 0) change_action(signal, &ignore, nullptr);
  }
  if (own.image != 0) list_modules();
}

void finish_executing() {
  const Handover& handover = *process_table().handover;
  Task& task = *handover.task;
  resume_after_exec(task);
  add_note(NoteKind::executed, std::string_view(handover.path), {.task = task.id});
  forget_descriptors(task, handover.closed);
  for (int fd = 0; fd <= highest_descriptor(); ++fd) {
    if (Description* kept = find_description(fd)) refresh_ready_list(*kept);
  }
  resume_vfork_parent(*task.process);
  resume(task, nullptr);
}

void note_failed_load(ProcessEntry& process, int how, int status) {
  const Handover& handover = *process_table().handover;
  add_note(NoteKind::executed, std::string_view(handover.path), {.task = handover.task->id});
  if (status != 0) {
    add_note(NoteKind::child_failure,
             how == CLD_EXITED ? Message(Topic::exit_status, status) : describe_signal(status),
             {.task = handover.task->id});
  }
  stop_timers(handover.process, false);
  note_process_ended(process, how, status);
}

}  // namespace reweave::engine
