#include "engine/kernel/fd/standard_input.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "engine/base/text.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/fd/passed_descriptors.h"
#include "engine/platform/file_key.h"

namespace reweave::engine {
namespace {

using Demand = StandardInput::Demand;

/// What a pipe holds at first, and the most that it holds without privileges.
constexpr std::size_t kUsualPipeBytes = 1 << 16;
constexpr std::size_t kMostPipeBytes = 1 << 20;

InputPipe& input_pipe() { return *worker.input_pipe; }

std::uint64_t identity_of(int fd) {
  struct stat status{};
  return raw_syscall(SYS_fstat, fd, &status) == 0 ? file_key(status) : 0;
}

void note_read_up_to(std::uint64_t end) { lane().input.read = std::max(lane().input.read, end); }

/// `fd` is either end of the pipe.
std::uint64_t taken_from_pipe(int fd) {
  int waiting = 0;
  raw_syscall(SYS_ioctl, fd, FIONREAD, &waiting);
  return run_in_first_process([] { return input_pipe().written; }) - static_cast<std::uint64_t>(waiting);
}

void ask_for_input(std::uint64_t wanted, Demand demand) {
  StandardInput& input = lane().input;
  input.wanted = wanted;
  input.demand = demand;
  lane().phase = Phase::waiting_outside;
  input.request = StandardInput::Request::made;
  raw_syscall(SYS_kill, raw_syscall(SYS_getppid), SIGCHLD);  // Wakes the lane.
  for (StandardInput::Request seen{}; (seen = input.request) != StandardInput::Request::none;)
    raw_syscall(SYS_futex, &input.request, FUTEX_WAIT, seen, nullptr);
  ++lane().heartbeat;
  lane().phase = Phase::running;
}

/// The program may have closed it, as it does in `closefrom(3)`.
void restore_writer(int reader) {
  if (identity_of(input_pipe().writer) == input_pipe().file) return;
  const long writer =
      raw_syscall(SYS_open, short_path(Text("/proc/self/fd/", reader)), O_WRONLY | O_NONBLOCK);
  input_pipe().writer = hidden_duplicate(static_cast<int>(writer));
  raw_syscall(SYS_close, writer);
}

void fill_pipe(int reader, Demand demand, std::size_t size) {
  if (input_pipe().is_finished) return;
  const StandardInput& input = lane().input;
  const std::uint64_t taken = taken_from_pipe(reader);
  const std::uint64_t wanted = taken + std::min(size, kMostPipeBytes);
  note_read_up_to(taken);
  if (input.bytes.size < wanted && input.rest == StandardInput::Rest::unknown) ask_for_input(wanted, demand);

  restore_writer(reader);
  if (const std::uint64_t end = std::min(wanted, input.bytes.size); end > input_pipe().written) {
    if (end - taken > kUsualPipeBytes) raw_syscall(SYS_fcntl, reader, F_SETPIPE_SZ, kMostPipeBytes);
    input_pipe().written += static_cast<std::uint64_t>(
        std::max(0L, raw_syscall(SYS_write, input_pipe().writer, &input.bytes.items[input_pipe().written],
                                 end - input_pipe().written)));
  }
  // An earlier run may have found the end sooner, so it shows only to one that asks for more than there is.
  input_pipe().is_finished = input.rest == StandardInput::Rest::end_of_file &&
                             input_pipe().written == input.bytes.size && wanted > input.bytes.size;
  if (input_pipe().is_finished) close_input_writer();
}

void note_position(int fd) {
  note_read_up_to(lane().input.is_pipe ? taken_from_pipe(fd)
                                       : static_cast<std::uint64_t>(raw_syscall(SYS_lseek, fd, 0, SEEK_CUR)));
}

/// Also true of a descriptor that was opened as /dev/stdin.
bool reads_input(int fd) {
  const Description* description = describe(fd);
  return description != nullptr && (description->is_standard_input || description->file == input_pipe().file);
}

}  // namespace

void reset_standard_input(int file) {
  if (input_pipe().writer >= 0) close_input_writer();
  input_pipe() = {};
  if (lane().input.is_pipe) {
    std::array<int, 2> ends{};
    if (raw_syscall(SYS_pipe2, ends.data(), 0) < 0) refuse(Topic::no_input_pipe);
    input_pipe().writer = hidden_duplicate(ends[1]);
    raw_syscall(SYS_fcntl, input_pipe().writer, F_SETFL, O_NONBLOCK);
    raw_syscall(SYS_dup2, ends[0], STDIN_FILENO);
    for (const int end : ends) {
      if (end != STDIN_FILENO) raw_syscall(SYS_close, end);
    }
  } else {
    raw_syscall(SYS_dup2, file, STDIN_FILENO);
    raw_syscall(SYS_lseek, STDIN_FILENO, 0, SEEK_SET);
  }
  input_pipe().file = identity_of(STDIN_FILENO);
}

void use_standard_input(int fd, Demand demand, std::size_t size) {
  add_trait(trait::kReadInput);
  if (!lane().input.is_pipe || identity_of(fd) != input_pipe().file) return;
  if (is_first_process()) return fill_pipe(fd, demand, size);
  // Only the first process writes, or the pipe would not end when that closes it.
  run_in_first_process([process = this_process().entry, fd, demand, size] {
    if (input_pipe().is_finished) return;
    const int reader = copy_descriptor_from(process, fd);
    fill_pipe(reader, demand, size);
    raw_syscall(SYS_close, reader);
  });
}

void offer_input_to_child() { use_standard_input(STDIN_FILENO, Demand::inherit, kUsualPipeBytes); }

void note_input_taken(const Call& call, long result) {
  const auto note_stretch = [](int fd, std::uint64_t offset, std::uint64_t size) {
    if (!reads_input(fd)) return;
    add_trait(trait::kReadInput);
    note_read_up_to(offset + size);
  };
  int fd = call.fd();
  const std::uint64_t* own_offset = nullptr;
  switch (call.number) {
    case SYS_mmap:
      if ((call.get<int>(3) & MAP_ANONYMOUS) == 0)
        note_stretch(call.get<int>(4), call.get<std::uint64_t>(5), call.get<std::uint64_t>(1));
      return;
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
      return note_stretch(fd, call.get<std::uint64_t>(3), static_cast<std::uint64_t>(result));
    case SYS_sendfile:
      fd = call.get<int>(1);
      own_offset = call.get<const std::uint64_t*>(2);
      break;
    case SYS_splice:
    case SYS_copy_file_range:
      own_offset = call.get<const std::uint64_t*>(1);
      break;
    case SYS_read:
    case SYS_readv:
      break;
    default:
      return;
  }
  if (own_offset != nullptr) return note_stretch(fd, *own_offset, 0);
  if (!reads_input(fd) || identity_of(fd) != input_pipe().file) return;
  add_trait(trait::kReadInput);
  note_position(fd);
  // The kernel answers for an epoll set, so it must know already whether there is more.
  const Link* link = describe(fd)->link;
  if (link != nullptr && link->interests != nullptr) use_standard_input(fd, Demand::poll);
}

void close_input_writer() {
  if (identity_of(input_pipe().writer) == input_pipe().file) raw_syscall(SYS_close, input_pipe().writer);
  input_pipe().writer = -1;
}

/// A child, or code that is not trapped, reads unseen.
void note_last_input_position() {
  if (lane().outcome.has(trait::kStartedChild) && identity_of(STDIN_FILENO) == input_pipe().file)
    note_position(STDIN_FILENO);
}

const InputPipe& hand_over_input_pipe() {
  if (is_first_process() && identity_of(input_pipe().writer) == input_pipe().file)
    raw_syscall(SYS_fcntl, input_pipe().writer, F_SETFD, 0);
  return make_for_run<InputPipe>(input_pipe());
}

void take_over_input_pipe(const InputPipe& old) {
  input_pipe() = old;
  if (old.writer >= 0) raw_syscall(SYS_fcntl, old.writer, F_SETFD, FD_CLOEXEC);
}

}  // namespace reweave::engine
