#include "engine/kernel/host/role.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "engine/base/environment.h"
#include "engine/kernel/host/invocation.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/machine.h"
#include "engine/platform/imports.h"
#include "engine/platform/libstdcxx.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/envelope.h"
#include "engine/protocol/explore_call.h"
#include "engine/protocol/lane.h"

namespace reweave::engine {
namespace {

/// Shells, and other programs that are there to start any number of commands.
constexpr std::array kScriptRunners =
    std::to_array<std::string_view>({"sh", "dash", "bash", "zsh", "ksh", "ksh93", "mksh", "fish", "busybox",
                                     "make", "gmake", "ninja", "ctest", "xargs", "find"});
/// These start one command. Any other program that only calls exec is found out when it does.
constexpr std::array kLaunchers = std::to_array<std::string_view>(
    {"chroot", "chrt", "env", "flock", "ionice", "nice", "nohup", "numactl", "prlimit", "setarch", "setpriv",
     "setsid", "stdbuf", "taskset", "time", "timeout", "unshare"});

struct Standing {
  std::optional<Role> role;
  int factory_socket = -1;
  bool has_told_of_threads = false;
  const WrapperTime* wrapper_time = nullptr;
};

constinit Standing standing;

std::array<char, PATH_MAX> own_executable() {
  std::array<char, PATH_MAX> path{};
  raw_syscall(SYS_readlink, "/proc/self/exe", path.data(), path.size() - 1);
  return path;
}

bool is_named(std::span<const std::string_view> names) {
  const auto path = own_executable();
  const std::string_view name = path.data();
  return std::ranges::find(names, name.substr(name.rfind('/') + 1)) != names.end();
}

char* command_variable() { return find_variable(original_variables(), kCommandVariable); }

/// Whether the program or one of its libraries can start a thread. The C++ runtime only does so for its
/// callers.
bool may_start_threads() {
  const auto starts_threads = [](dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) -> int {
    const std::string_view path = module->dlpi_name;
    for (const std::string_view runtime : {"/libstdc++.so", "/libc++.so", "/libgcc_s.so", "/libreweave.so"}) {
      if (path.find(runtime) != std::string_view::npos) return 0;
    }
    // The system's own tools load plug-ins, as `make` does, but are not what a script is there to test.
    const bool may_load = path.empty() && !is_installed(own_executable().data());
    return static_cast<int>(
        imports_any(*module, {"pthread_create", "thrd_create", REWEAVE_START_THREAD, "reweave_explore"}) ||
        (may_load && imports_any(*module, {"dlopen", "dlsym", "timer_create"})));
  };
  return dl_iterate_phdr(starts_threads, nullptr) != 0;
}

bool announce(Announcement::Kind kind, std::span<const int> descriptors, Nanoseconds delay = {}) {
  if (!is_supervisors_socket(kSupervisorDescriptor)) return false;
  wire::Envelope<Announcement, kOfferFiles> envelope({.kind = kind,
                                                      .position = Position{*command_variable()},
                                                      .delay = delay,
                                                      .start_time = starting_date(),
                                                      .program = own_executable()},
                                                     descriptors);
  long result = -EINTR;
  while (result == -EINTR)
    result = raw_syscall(SYS_sendmsg, kSupervisorDescriptor, envelope.message(), MSG_NOSIGNAL);
  return result > 0;
}

/// Out of the way of the program's own descriptors, whose numbers must not depend on how it was started.
int raised(int fd) {
  const long high = raw_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, kSupervisorDescriptor + 1);
  raw_syscall(SYS_close, fd);
  return static_cast<int>(high);
}

void ask_for_wrapper_time() {
  const auto file = static_cast<int>(raw_syscall(SYS_memfd_create, "reweave time", MFD_CLOEXEC));
  raw_syscall(SYS_ftruncate, file, sizeof(WrapperTime));
  const long address =
      raw_syscall(SYS_mmap, 0, sizeof(WrapperTime), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  timespec start{};
  raw_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &start);
  if (address > 0) {
    const auto* time =
        new (reinterpret_cast<void*>(address)) WrapperTime(start.tv_sec * 1'000'000'000 + start.tv_nsec);
    if (announce(Announcement::Kind::stopwatch, std::array{file})) standing.wrapper_time = time;
  }
  raw_syscall(SYS_close, file);
}

/// Tells the programs that this one starts where they stand.
Role become_wrapper(Position below) {
  char* const position = command_variable();
  if (Position{*position} == Position::direct) announce(Announcement::Kind::wrapper, {});
  *position = std::max(*position, raw(below));
  // With it, a program would not start if it lacks a function that it never calls.
  char* const binds = find_variable(environ, "LD_BIND_NOW");
  if (binds != nullptr && find_variable(environ, kBindVariable) != nullptr) *binds = '\0';
  return Role::native;
}

/// POSIX has a shell start a command with `&` with these two ignored. A wrapper such as `timeout` may then
/// reset them.
void note_if_in_background() {
  char* const position = command_variable();
  if (Position{*position} == Position::script && program_action(SIGINT).is_ignore() &&
      program_action(SIGQUIT).is_ignore())
    *position = raw(Position::background);
}

Role decide_role() {
  if (lane_file_from_parent() >= 0) return Role::child;
  const bool is_library = find_variable(environ, kTestVariable) != nullptr;
  if (find_variable(environ, kDirectVariable) != nullptr) return is_library ? Role::none : Role::debugged;
  if (command_variable() == nullptr || find_variable(environ, kCallsVariable) != nullptr) return Role::none;
  note_if_in_background();
  if (is_named(std::array{std::string_view("ctest")})) ask_for_wrapper_time();
  if (is_named(kScriptRunners)) return become_wrapper(Position::script);
  if (is_named(kLaunchers)) return become_wrapper(Position::only);
  if (is_library) return Role::none;
  if (Position{*command_variable()} == Position::direct || may_start_threads()) {
    standing.factory_socket = offer_to_supervisor();
    if (standing.factory_socket >= 0) return Role::explored;
    standing.has_told_of_threads = true;  // The supervisor has chosen that.
  }
  return become_wrapper(Position::script);
}

}  // namespace

Role role() {
  if (standing.role) return *standing.role;
  if (environ == nullptr) return Role::none;  // A sanitizer starts before libc.
  standing.role = Role::none;                 // Deciding may call the interposers that ask.
  return *(standing.role = decide_role());
}

int lane_file_from_parent() {
  const char* value = find_variable(environ, kChildVariable);
  if (value == nullptr) return -1;
  char* rest = nullptr;
  const long file = std::strtol(value, &rest, 10);
  // The constructor of a library may have passed the variable on.
  return std::strtol(rest, nullptr, 10) == raw_syscall(SYS_getpid) ? static_cast<int>(file) : -1;
}

int factory_socket() { return standing.factory_socket; }

int offer_to_supervisor() {
  std::array<int, 2> ends{};
  if (raw_syscall(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return -1;
  const int ours = raised(ends[0]);
  const int theirs = raised(ends[1]);
  const int null = raised(static_cast<int>(raw_syscall(SYS_open, "/dev/null", O_RDWR)));
  const auto stream = [null](int fd) { return raw_syscall(SYS_fcntl, fd, F_GETFD) >= 0 ? fd : null; };
  announce(Announcement::Kind::offer,
           std::array{theirs, stream(STDIN_FILENO), stream(STDOUT_FILENO), stream(STDERR_FILENO)});
  for (const int fd : {theirs, null}) raw_syscall(SYS_close, fd);

  char accepted = 0;
  long size = -EINTR;
  while (size == -EINTR) size = raw_syscall(SYS_read, ours, &accepted, 1);
  if (size == 1) return ours;
  raw_syscall(SYS_close, ours);
  return -1;
}

void note_native_thread() {
  if (role() == Role::native && !std::exchange(standing.has_told_of_threads, true))
    announce(Announcement::Kind::native_threads, {});
}

bool leave_alarm_to_supervisor(Nanoseconds delay) {
  std::array<int, 2> ends{};
  if (role() != Role::native || delay <= Nanoseconds::zero() ||
      !is_named(std::array{std::string_view("timeout")}) ||
      raw_syscall(SYS_socketpair, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return false;
  }
  // The other end stays open, so the supervisor sees when this process has gone.
  const bool is_sent = announce(Announcement::Kind::alarm, std::array{ends[0]}, delay);
  raw_syscall(SYS_close, ends[0]);
  return is_sent;
}

bool read_wrapper_clock(clockid_t clock, timespec& time) {
  if (standing.wrapper_time == nullptr || (clock != CLOCK_MONOTONIC && clock != CLOCK_MONOTONIC_COARSE))
    return false;
  const std::int64_t nanoseconds = *standing.wrapper_time;
  time = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
  return true;
}

bool is_supervisors_socket(int socket) {
  struct stat status{};
  const char* value = command_variable();
  return value != nullptr && *value != '\0' && raw_syscall(SYS_fstat, socket, &status) == 0 &&
         S_ISSOCK(status.st_mode) && status.st_ino == std::strtoul(value + 1, nullptr, 10);
}

}  // namespace reweave::engine
