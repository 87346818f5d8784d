#include "engine/system/wrappers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "engine/core/bubble.h"
#include "engine/core/ending.h"
#include "engine/core/hooks.h"
#include "engine/core/interrupt.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/short_path.h"
#include "engine/system/cycles.h"
#include "engine/system/descriptors.h"
#include "engine/system/environment.h"
#include "engine/system/kernel_signals.h"

namespace reweave::engine {
namespace {

/// Where a scouted process reports: /proc/WORKER/fd/PIPE.
constexpr std::string_view kScoutVariable = "REWEAVE_SCOUT";
constexpr std::string_view kPreload = "LD_PRELOAD";

/// These are never the program under test. A wrapper that only calls exec needs no listing, unless a command
/// goes through it twice, as it does through env when one script starts another.
constexpr std::array kLaunchers =
    std::to_array<std::string_view>({"sh", "dash", "bash", "zsh", "ksh", "ksh93", "mksh", "fish", "busybox",
                                     "timeout", "time", "flock", "env", "nice"});

/// A wrapper may have to build or fetch something first.
constexpr Nanoseconds kLeastScoutingTime = std::chrono::minutes(1);

using Path = std::array<char, PATH_MAX>;

/// The engine's variables, as a dormant process got them.
constinit std::array<char*, 8> carried{};
constinit bool program_is_launcher = false;
constinit bool outlived_by_wrapper = false;
constinit int wrapper_input = -1;
constinit int wrapper_output = -1;
constinit long output_offset = 0;
constinit SignalAction termination;

Path own_executable() {
  Path path{};
  raw_syscall(SYS_readlink, "/proc/self/exe", path.data(), path.size() - 1);
  return path;
}

bool is_launcher() {
  const Path path = own_executable();
  const std::string_view name = path.data();
  return std::ranges::find(kLaunchers, name.substr(name.rfind('/') + 1)) != kLaunchers.end();
}

std::string_view name_in(std::string_view entry) { return entry.substr(0, entry.find('=')); }

const char* scout_path() {
  const auto entry =
      std::ranges::find_if(carried, [](char* one) { return one && defines(one, kScoutVariable); });
  return entry != carried.end() ? *entry + kScoutVariable.size() + 1 : find_variable(environ, kScoutVariable);
}

void report_to_scout(const char* scout) {
  const long pipe = raw_syscall(SYS_open, scout, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
  if (pipe < 0) return;
  const Path path = own_executable();
  raw_syscall(SYS_write, pipe, path.data(), path.size());
  // Once the scout has gone, so must the wrapper, which may have left the scout's process group.
  for (pollfd gone{static_cast<int>(pipe), 0, 0}; raw_syscall(SYS_poll, &gone, 1, -1) <= 0;) {
  }
  raw_syscall(SYS_kill, 0, SIGKILL);
}

[[noreturn]] void end_without_threads(int status) {
  add_note(
      NoteKind::remark,
      "The command is a wrapper. It ran natively, and nothing that it started made a thread that reweave "
      "could see.");
  if (WIFSIGNALED(status)) end_run(Ending::signal, WTERMSIG(status));
  if (WEXITSTATUS(status) != 0)
    add_note(NoteKind::cause, Text("the wrapper exited with status ", WEXITSTATUS(status)));
  end_program(WEXITSTATUS(status));
  exit_process(WEXITSTATUS(status));
}

[[noreturn]] void await_report(int pipe, long child) {
  const Nanoseconds limit = real_time() + std::max(settings().hang_timeout, kLeastScoutingTime);
  lane().phase = Phase::waiting_outside;
  for (pollfd report{pipe, POLLIN, 0}; raw_syscall(SYS_poll, &report, 1, 1) <= 0;) {
    int status = 0;
    if (raw_syscall(SYS_wait4, child, &status, WNOHANG, nullptr) == child) end_without_threads(status);
    if (real_time() < limit) continue;
    add_note(NoteKind::cause,
             "the command is a wrapper, which neither ended nor started a program with threads");
    add_note(NoteKind::advice, "Name the program itself after --, or raise --hang-timeout above a minute.");
    end_run(Ending::escaped);
  }
  Path path{};
  raw_syscall(SYS_read, pipe, path.data(), path.size() - 1);
  add_note(NoteKind::cause, path.data());
  end_run(Ending::wrapper);
}

[[noreturn]] void scout(Task& task, const char* path, char* const* arguments, char* const* variables) {
  const Uncontrolled uncontrolled;
  std::array<int, 2> ends{};
  if (raw_syscall(SYS_pipe2, ends.data(), O_CLOEXEC) != 0) refuse("cannot make a pipe");
  std::string entry(Text(kScoutVariable, "=/proc/", raw_syscall(SYS_getpid), "/fd/", ends[0]));
  carried = {entry.data()};
  const CarriedVariables scouting(variables);
  const RealCycleCounter real;
  const long child = raw_syscall(SYS_fork);
  if (child < 0) refuse("cannot start the wrapper");
  if (child > 0) await_report(ends[0], child);
  // Reading it would take time that no run can repeat.
  if (lane().order.input != InputState::ended)
    raw_syscall(SYS_dup2, raw_syscall(SYS_open, "/dev/null", O_RDONLY | O_CLOEXEC), 0);
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &thread_state(task).blocked, nullptr, sizeof(SignalSet));
  raw_syscall(SYS_execve, path, arguments, scouting.get());
  exit_process(127);
}

/// The supervisor starts the command on /dev/null, so anything else is the wrapper's doing.
void copy_wrapper_input() {
  struct stat status{};
  if (fstat(STDIN_FILENO, &status) != 0 || S_ISCHR(status.st_mode)) return;
  const int copy = memfd_create("reweave wrapper input", MFD_CLOEXEC);
  Path buffer{};
  for (long size = 0; (size = raw_syscall(SYS_read, STDIN_FILENO, buffer.data(), buffer.size())) > 0;)
    raw_syscall(SYS_write, copy, buffer.data(), size);
  wrapper_input = hidden_duplicate(copy);
  raw_syscall(SYS_close, copy);
}

/// The supervisor's own file for output has no name.
void keep_wrapper_output() {
  struct stat status{};
  if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink == 0) return;
  wrapper_output = hidden_duplicate(STDOUT_FILENO);
  output_offset = status.st_size;
}

/// `timeout` means its limit for one run, and would end the campaign by signalling its child and its group.
void outlast_time_limit() {
  setpgid(0, 0);
  const SignalAction ignore{reinterpret_cast<SignalHandler>(1)};
  change_action(SIGTERM, &ignore, &termination);
}

void restore_termination() {
  if (outlived_by_wrapper) change_action(SIGTERM, &termination, nullptr);
}
REWEAVE_HOOK(lane_start, restore_termination);

/// With an offset of its own, since runs go in parallel.
void reopen(int hidden, int fd, int mode, long offset) {
  const Text path("/proc/self/fd/", hidden);
  const long file = raw_syscall(SYS_open, short_path(path), mode);
  raw_syscall(SYS_lseek, file, offset, SEEK_SET);
  raw_syscall(SYS_dup2, file, fd);
  raw_syscall(SYS_close, file);
  uninstall(fd);  // It is not the supervisor's.
}

void prepare_wrapped_run() {
  if (outlived_by_wrapper) {
    add_note(
        NoteKind::remark,
        Text("The verdict is that of ", own_executable().data(),
             ", the first program with threads that the wrapper starts. What the wrapper does after it is "
             "not judged."));
  }
  if (wrapper_input >= 0) reopen(wrapper_input, STDIN_FILENO, O_RDONLY, 0);
  if (wrapper_output >= 0) reopen(wrapper_output, STDOUT_FILENO, O_WRONLY, output_offset);
}
REWEAVE_HOOK(run_start, prepare_wrapped_run);

}  // namespace

bool is_dormant() {
  if (carried[0] != nullptr || find_variable(environ, kScoutVariable) != nullptr) return true;
  const char* program = find_variable(environ, kWrappedVariable);
  return program != nullptr && std::string_view(program) != own_executable().data();
}

void note_dormant_start() {
  std::size_t count = 0;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    for (const std::string_view name : {kScoutVariable.data(), kControlVariable, kDirectVariable,
                                        kTestVariable, kWrappedVariable, kCpusVariable}) {
      if (defines(*entry, name) && count < carried.size()) carried[count++] = *entry;
    }
  }
  const char* scout = scout_path();
  const bool took_its_place =
      scout != nullptr && std::string_view(scout).starts_with(Text("/proc/", getppid(), "/"));
  if (took_its_place && !is_launcher()) report_to_scout(scout);
}

void note_dormant_thread() {
  if (const char* scout = scout_path()) report_to_scout(scout);
}

CarriedVariables::CarriedVariables(char* const* variables) : given_(variables) {
  Dl_info engine{};
  dladdr(reinterpret_cast<void*>(is_dormant), &engine);
  const char* preloaded = find_variable(variables, kPreload);
  const bool loads_engine =
      preloaded != nullptr && std::string_view(preloaded).find("libreweave.so") != std::string_view::npos;
  const auto is_missing = [&](char* entry) {
    return entry != nullptr && !find_variable(variables, name_in(entry));
  };
  if (carried[0] == nullptr || (loads_engine && std::ranges::none_of(carried, is_missing))) return;
  for (char* const* entry = variables; entry != nullptr && *entry != nullptr; ++entry) {
    if (loads_engine || !defines(*entry, kPreload)) list_.push_back(*entry);
  }
  std::ranges::copy_if(carried, std::back_inserter(list_), is_missing);
  if (!loads_engine) {
    preload_.append(kPreload).append("=").append(engine.dli_fname);
    if (preloaded != nullptr) preload_.append(":").append(preloaded);
    list_.push_back(preload_.data());
  }
  list_.push_back(nullptr);
}

void note_wrapping() {
  program_is_launcher = is_launcher();
  if (find_variable(environ, kWrappedVariable) == nullptr) return;
  if (find_variable(environ, kControlVariable) == nullptr) return;
  // The supervisor makes the process that it starts the leader of a group.
  outlived_by_wrapper = getpgid(0) != getpid();
  if (outlived_by_wrapper) outlast_time_limit();
  copy_wrapper_input();
  keep_wrapper_output();
}

void scout_if_launcher(char* const* arguments) {
  if (program_is_launcher) scout(*current_task(), own_executable().data(), arguments, environ);
}

long replace_program(const Call& call) {
  const char* path = call.get<const char*>(0);
  struct stat target{};
  struct stat own{};
  if (const long error = raw_syscall(SYS_stat, path, &target); error != 0) return error;
  if (!S_ISREG(target.st_mode) || raw_syscall(SYS_access, path, X_OK) != 0) return -EACCES;
  raw_syscall(SYS_stat, "/proc/self/exe", &own);
  if (bubble.tasks.size() > 1 || !bubble.whole_program)
    end_run_here(Ending::escaped, Text("a task called exec to run ", path, ", which would end the bubble"));
  if (target.st_dev == own.st_dev && target.st_ino == own.st_ino)
    end_run_here(Ending::escaped,
                 "the program called exec to start itself again; start it as it would then be");
  scout(call.task, path, call.get<char* const*>(1), call.get<char* const*>(2));
}

}  // namespace reweave::engine
