#include "engine/worker/factory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "engine/core/hooks.h"
#include "engine/core/log.h"
#include "engine/core/raw_syscall.h"
#include "engine/core/text.h"

namespace reweave::engine {
namespace {

constexpr int kFirstHiddenDescriptor = 240;

using Descriptors = std::array<int, kLaneFiles>;

bool receive_request(int socket, Descriptors& descriptors) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptors)> control{};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  long size = -EINTR;
  while (size == -EINTR) size = raw_syscall(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
  if (size <= 0 || message.msg_controllen < CMSG_LEN(sizeof descriptors)) return false;
  std::memcpy(descriptors.data(), CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof descriptors);
  return true;
}

LaneFiles become_lane(const Descriptors& descriptors) {
  const auto file = [&](LaneFile which) { return descriptors[raw(which)]; };
  raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGTERM);
  map_lane(file(LaneFile::memory));
  raw_syscall(SYS_dup2, file(LaneFile::output), STDOUT_FILENO);
  raw_syscall(SYS_dup2, file(LaneFile::output), STDERR_FILENO);
  raw_syscall(SYS_close, file(LaneFile::memory));
  raw_syscall(SYS_close, file(LaneFile::output));
  list_modules();
  run_hooks(Moment::lane_start);
  return {move_aside(file(LaneFile::socket)), move_aside(file(LaneFile::input))};
}

}  // namespace

LaneFiles serve_factory(int control_socket) {
  raw_syscall(SYS_write, control_socket, &kProtocolVersion, 1);
  for (Descriptors descriptors{}; receive_request(control_socket, descriptors);) {
    // To the program, no fork has happened: _Fork runs none of its handlers.
    if (_Fork() == 0) {
      raw_syscall(SYS_close, control_socket);
      return become_lane(descriptors);
    }
    for (const int descriptor : descriptors) raw_syscall(SYS_close, descriptor);
  }
  // The lanes end when their sockets close. Waiting for them lets the supervisor know that all are gone.
  while (raw_syscall(SYS_wait4, -1, nullptr, 0, nullptr) != -ECHILD) {
  }
  exit_process(0);
}

void end_lane() {
  run_hooks(Moment::lane_end);
  exit_process(0);
}

void map_lane(int memory) {
  if (raw_syscall(SYS_mmap, kLaneAddress, sizeof(Lane), PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_NORESERVE | MAP_FIXED_NOREPLACE, memory, 0) < 0) {
    give_up("cannot map the memory for traces; is the address space limited (ulimit -v)?");
  }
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

}  // namespace reweave::engine
