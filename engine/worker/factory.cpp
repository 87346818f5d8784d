#include "engine/worker/factory.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <string>
#include <vector>

#include "engine/base/text.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/captured_output.h"
#include "engine/kernel/host/invocation.h"
#include "engine/kernel/host/kernel_signals.h"
#include "engine/kernel/host/scratch.h"
#include "engine/kernel/process/wrappers.h"
#include "engine/platform/raw_syscall.h"
#include "engine/protocol/envelope.h"
#include "engine/protocol/explore_call.h"
#include "engine/protocol/offer.h"
#include "engine/snapshot/keeper.h"
#include "engine/snapshot/snapshot.h"
#include "engine/worker/orphans.h"

namespace reweave::engine {
namespace {

constexpr int kFirstHiddenDescriptor = 240;

using Request = wire::Envelope<FactoryRequest, kLaneFiles>;

/// All but those that only stop the process for a while, and those that the engine's handlers must get.
SignalSet signals_to_report() {
  SignalSet signals = 0;
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    const bool is_harmless = signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU ||
                             signal == SIGCONT || signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG;
    if (!is_harmless && !is_claimed(signal) && !program_action(signal).is_ignore())
      signals |= signal_bit(signal);
  }
  return signals;
}

/// Meanwhile, tells the supervisor of each signal that comes. False if the supervisor has gone.
bool receive_request(int socket, int signals, Request& request) {
  for (std::array<pollfd, 2> ready{{{socket, POLLIN, 0}, {signals, POLLIN, 0}}}; ready[0].revents == 0;) {
    signalfd_siginfo info{};
    if (raw_syscall(SYS_poll, ready.data(), ready.size(), -1) > 0 &&
        raw_syscall(SYS_read, signals, &info, sizeof info) > 0) {
      const auto number = static_cast<std::uint8_t>(info.ssi_signo);
      raw_syscall(SYS_sendto, socket, &number, 1, MSG_NOSIGNAL, nullptr, 0);
    }
  }
  return raw_syscall(SYS_recvmsg, socket, request.message(), MSG_CMSG_CLOEXEC) == sizeof(FactoryRequest);
}

LaneFiles become_lane(std::array<int, kLaneFiles> descriptors) {
  raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, kFactoryGoneSignal);
  adopt_orphans();
  // If the program was started without a standard stream, one of these has its number.
  std::ranges::transform(descriptors, descriptors.begin(), move_aside);
  const auto file = [&](LaneFile which) { return descriptors[raw(which)]; };
  raw_syscall(SYS_dup2, file(LaneFile::input), STDIN_FILENO);
  raw_syscall(SYS_dup2, file(LaneFile::output), STDOUT_FILENO);
  raw_syscall(SYS_dup2, file(LaneFile::error), STDERR_FILENO);
  map_lane(file(LaneFile::memory));
  note_lane_path(Text("/proc/", raw_syscall(SYS_getpid), "/fd/", file(LaneFile::memory)));
  for (const LaneFile used : {LaneFile::output, LaneFile::error}) raw_syscall(SYS_close, file(used));
  list_modules();
  note_captured_output();
  if (!snapshot::map_areas())
    give_up("cannot map the engine's memory; is the address space limited (ulimit -v)?");
  make_scratch_folder();
  copy_invocation();
  return *worker.lane_files = {file(LaneFile::socket), file(LaneFile::input)};
}

/// The lanes end when their sockets close. Waiting for them lets the supervisor know that all are gone.
void await_lanes() {
  while (raw_syscall(SYS_wait4, -1, nullptr, 0, nullptr) != -ECHILD) {
  }
}

[[noreturn]] void die_of(int signal) {
  const SignalAction default_action;
  const SignalSet bit = signal_bit(signal);
  raw_syscall(SYS_rt_sigaction, signal, &default_action, nullptr, sizeof bit);
  raw_syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &bit, nullptr, sizeof bit);
  raw_syscall(SYS_kill, raw_syscall(SYS_getpid), signal);
  exit_process(128 + signal);
}

[[noreturn]] void restart_for_library(int socket) {
  raw_syscall(SYS_fcntl, socket, F_SETFD, 0);
  std::string entry(Text(kCallsVariable, "=", socket));
  std::vector<char*> variables{entry.data()};
  for (char** other = original_variables(); *other != nullptr; ++other) variables.push_back(*other);
  variables.push_back(nullptr);
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &worker.first_signal_mask, nullptr,
              sizeof worker.first_signal_mask);
  std::array<char, PATH_MAX> path{};
  raw_syscall(SYS_readlink, "/proc/self/exe", path.data(), path.size() - 1);
  raw_syscall(SYS_execve, path.data(), original_arguments(), variables.data());
  give_up("cannot start the program again");
}

}  // namespace

LaneFiles serve_factory(int control_socket) {
  keep_wrapper_files();
  // Lanes inherit the mask, so a signal to the whole process tree leaves them to clean up.
  const SignalSet reported = signals_to_report();
  const SignalSet blocked = reported | signal_bit(kFactoryGoneSignal);
  raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, nullptr, sizeof blocked);
  const int signals =
      move_aside(static_cast<int>(raw_syscall(SYS_signalfd4, -1, &reported, sizeof reported, SFD_NONBLOCK)));
  raw_syscall(SYS_sendto, control_socket, &kProtocolVersion, 1, MSG_NOSIGNAL, nullptr, 0);

  for (;;) {
    Request request;
    const bool has_come = receive_request(control_socket, signals, request);
    const auto [kind, code] = has_come ? request.contents() : FactoryRequest{FactoryRequest::Kind::exit, 0};
    if (kind != FactoryRequest::Kind::lane) {
      await_lanes();
      if (kind == FactoryRequest::Kind::raise) die_of(code);
      if (kind == FactoryRequest::Kind::serve_library) restart_for_library(control_socket);
      exit_process(code);
    }
    // To the program, no fork has happened: _Fork runs none of its handlers.
    if (_Fork() == 0) {
      for (const int fd : {control_socket, signals}) raw_syscall(SYS_close, fd);
      return become_lane(request.descriptors());
    }
    for (const int descriptor : request.descriptors()) raw_syscall(SYS_close, descriptor);
  }
}

void end_lane() {
  snapshot::end_keeper();
  remove_scratch_folders();
  exit_process(0);
}

void map_lane(int memory) {
  if (raw_syscall(SYS_mmap, kLaneAddress, sizeof(Lane), PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_NORESERVE | MAP_FIXED_NOREPLACE, memory, 0) < 0) {
    give_up("cannot map the memory for traces; is the address space limited (ulimit -v)?");
  }
}

void note_lane_path(std::string_view path) {
  path.copy(worker.lane_path.data(), worker.lane_path.size() - 1);
}

int move_aside(int descriptor) {
  const long moved = raw_syscall(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, kFirstHiddenDescriptor);
  if (moved < 0) return descriptor;
  raw_syscall(SYS_close, descriptor);
  return static_cast<int>(moved);
}

void give_up(std::string_view problem) {
  const Text text("reweave: ", problem, "\n");
  const std::string_view line = text;
  raw_syscall(SYS_write, STDERR_FILENO, line.data(), line.size());
  exit_process(2);
}

void refuse_to_serve(int control_socket, std::string_view problem) {
  const Text text(std::string_view(reinterpret_cast<const char*>(&kRefusal), 1), problem);
  const std::string_view bytes = text;
  if (raw_syscall(SYS_sendto, control_socket, bytes.data(), bytes.size(), MSG_NOSIGNAL, nullptr, 0) < 0)
    give_up(problem);
  exit_process(2);
}

}  // namespace reweave::engine
