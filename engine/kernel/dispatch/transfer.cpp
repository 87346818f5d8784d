#include "engine/kernel/dispatch/transfer.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/signal_file.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/timer_file.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/fs/paths.h"
#include "engine/kernel/host/influences.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/net/backlog.h"
#include "engine/kernel/net/sockets.h"
#include "engine/kernel/signal/signals.h"

namespace reweave::engine {
namespace {

constexpr std::size_t kEverything = SIZE_MAX;

/// Any of the calls, in the form of the most general.
class Transfer {
 public:
  explicit Transfer(const Call& call) : single_{call.get<void*>(1), call.get<std::size_t>(2)} {
    const long number = call.number;
    reads = number == SYS_read || number == SYS_readv || number == SYS_recvfrom || number == SYS_recvmsg;
    if (number == SYS_readv || number == SYS_writev) {
      message.msg_iov = call.get<iovec*>(1);
      message.msg_iovlen = single_.iov_len;
    } else if (number == SYS_recvmsg || number == SYS_sendmsg) {
      message = *call.get<msghdr*>(1);
      flags = call.get<int>(2);
    } else if (number == SYS_recvfrom || number == SYS_sendto) {
      flags = call.get<int>(3);
      message.msg_name = call.get<void*>(4);
      if (message.msg_name != nullptr)
        message.msg_namelen = reads ? *call.get<socklen_t*>(5) : call.get<socklen_t>(5);
    }
    if (message.msg_iovlen > IOV_MAX) return;
    for (const iovec& buffer : buffers()) size += buffer.iov_len;
  }

  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() = default;

  [[nodiscard]] std::span<iovec> buffers() const { return {message.msg_iov, message.msg_iovlen}; }

  /// The next `most` bytes or fewer.
  std::span<iovec> rest(std::size_t most) {
    if (done == 0 && size <= most) return buffers();
    std::size_t count = 0;
    std::size_t skip = done;
    for (const iovec& buffer : buffers()) {
      const std::size_t skipped = std::min(skip, buffer.iov_len);
      const std::size_t taken = std::min(buffer.iov_len - skipped, most);
      skip -= skipped;
      most -= taken;
      if (taken > 0) window_[count++] = {static_cast<char*>(buffer.iov_base) + skipped, taken};
      if (count == window_.size()) break;
    }
    return {window_.data(), count};
  }

  msghdr message{.msg_iov = &single_, .msg_iovlen = 1};
  int flags = 0;
  bool reads = false;
  std::size_t size = 0;
  std::size_t done = 0;

 private:
  iovec single_;
  std::array<iovec, 16> window_{};
};

bool is_socket_call(long number) {
  return number == SYS_recvfrom || number == SYS_recvmsg || number == SYS_sendto || number == SYS_sendmsg;
}

std::size_t bytes_waiting(int fd) {
  int bytes = 0;
  raw_syscall(SYS_ioctl, fd, FIONREAD, &bytes);
  return static_cast<std::size_t>(bytes);
}

/// How much has come from the outside depends on timing, so a replay reads the same amount.
std::size_t most_to_move(Task& task, int fd, Description& description, bool reads) {
  if (description.kind == FileKind::input || !is_external(description)) return kEverything;
  if (!reads) return description.kind == FileKind::socket ? kEverything : PIPE_BUF;
  note_influence(Topic::outside_data);
  const std::size_t bytes = observe(task, bytes_waiting(fd));
  catch_up([&] { return bytes_waiting(fd) >= bytes; });
  return bytes == 0 ? kEverything : bytes;
}

long attempt_on_socket(int fd, Description& description, Transfer& transfer, std::span<iovec> buffers) {
  msghdr part{.msg_iov = buffers.data(), .msg_iovlen = buffers.size()};
  if (transfer.done == 0) {
    part = transfer.message;
    part.msg_iov = buffers.data();
    part.msg_iovlen = buffers.size();
  }
  const bool loopback = description.socket->stands_in_for_tcp;
  if (loopback) part = {.msg_iov = part.msg_iov, .msg_iovlen = part.msg_iovlen};
  if (loopback && description.socket->error != 0) return -std::exchange(description.socket->error, 0);
  const int flags = transfer.flags | MSG_DONTWAIT;
  if (!transfer.reads) {
    return loopback ? send_as_tcp(fd, description, part, flags)
                    : raw_syscall(SYS_sendmsg, fd, &part, flags | MSG_NOSIGNAL);
  }
  const long result = raw_syscall(SYS_recvmsg, fd, &part, flags);
  if (result >= 0 && transfer.done == 0) {
    transfer.message.msg_namelen = part.msg_namelen;
    transfer.message.msg_controllen = part.msg_controllen;
    transfer.message.msg_flags = part.msg_flags;
  }
  if (loopback && description.peer() != nullptr) flush_backlog(*description.peer());
  return result;
}

long attempt(Task& task, int fd, Description& description, Transfer& transfer) {
  const std::span<iovec> buffers = transfer.rest(most_to_move(task, fd, description, transfer.reads));
  if (description.kind == FileKind::socket) return attempt_on_socket(fd, description, transfer, buffers);
  if (description.kind == FileKind::signals)
    return transfer.reads ? read_signal_file(task, description, buffers) : -EINVAL;
  const auto move = [&] {
    return raw_syscall(transfer.reads ? SYS_readv : SYS_writev, fd, buffers.data(), buffers.size());
  };
  // Another process may share the flags of an external descriptor, which is known to be ready anyway.
  const long result = is_external(description) ? move() : without_blocking(fd, move);
  if (result > 0 && description.kind == FileKind::timer) count_expirations(description, buffers[0].iov_base);
  return result;
}

/// Whoever receives a descriptor may use it in ways that its link does not see.
void note_passed_descriptors(msghdr& message) {
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr; part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      const Description* description = find_description(fd);
      if (description != nullptr && description->link != nullptr) make_external(*description->link);
    }
  }
}

bool wants_everything(Description& description, const Transfer& transfer, int fd) {
  if (!transfer.reads) return description.kind != FileKind::event;
  return description.kind == FileKind::socket && (transfer.flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
         socket_option(fd, SO_TYPE) == SOCK_STREAM;
}

void note_moved(Task& task, Description& description, bool reads) {
  if (!reads) {
    order_release(task, description.written);
  } else if (Description* peer = description.peer()) {
    order_acquire(task, peer->written);
  }
  notify(task, *description.link);
}

/// Whether a datagram has to wait for `receiver`, which poll would not show, rather than for the sender's
/// buffer.
bool has_full_queue(int sender, const Description* receiver) {
  return receiver != nullptr && ready_events(sender, POLLOUT) != 0;
}

long move_data(const Call& call, Description& description, Transfer& transfer) {
  BlockingCall blocking(call, transfer.reads ? Op::read : Op::write, call.fd(), description,
                        transfer.reads ? POLLIN : POLLOUT);
  const bool sends_datagram =
      !transfer.reads && description.socket != nullptr && description.socket->takes_datagrams;
  Description* receiver =
      sends_datagram ? find_destination(call.task, description, transfer.message) : nullptr;
  const bool never_waits = transfer.size == 0 && description.kind != FileKind::socket;
  for (;;) {
    long result = never_waits || blocking.may_try() ? attempt(call.task, blocking.fd(), description, transfer)
                                                    : -EAGAIN;
    if (result == -EAGAIN) {
      result = blocking.wait((transfer.flags & (MSG_DONTWAIT | MSG_ERRQUEUE)) == 0,
                             has_full_queue(blocking.fd(), receiver) ? receiver->link : nullptr);
      if (result == 0) continue;
    } else {
      if (receiver != nullptr) note_moved(call.task, *receiver, false);
      note_moved(call.task, description, transfer.reads);
    }
    if (result <= 0) return transfer.done > 0 ? static_cast<long>(transfer.done) : result;
    transfer.done += static_cast<std::size_t>(result);
    if (transfer.done >= transfer.size || !wants_everything(description, transfer, blocking.fd()))
      return static_cast<long>(transfer.done);
  }
}

void report_back(const Call& call, const msghdr& message) {
  if (call.number == SYS_recvfrom && message.msg_name != nullptr)
    *call.get<socklen_t*>(5) = message.msg_namelen;
  if (call.number == SYS_recvmsg) *call.get<msghdr*>(1) = message;
}

long read_file(const Call& call) {
  const long result = call.pass_on();
  if (result == 0) look_at_end_of_file(call);
  return result;
}

long finish_write(const Call& call, long result, int flags) {
  if (result == -EPIPE && (flags & MSG_NOSIGNAL) == 0) {
    raise_broken_pipe(call.task);
  } else if (result > 0) {
    resume(call.task, call.code);
  }
  return result;
}

/// Tells the race detector of the first `size` bytes of the buffers.
void note_buffers(const Call& call, const Transfer& transfer, std::size_t size) {
  if (worker.observer == nullptr || size == 0) return;
  for (const iovec& buffer : transfer.buffers()) {
    const std::size_t part = std::min(size, buffer.iov_len);
    worker.observer->on_transfer(call.task, call.code, buffer.iov_base, part,
                                 transfer.reads ? Access::write : Access::read);
    size -= part;
  }
}

long carry_out(const Call& call, Transfer& transfer) {
  Description* description = step_on(call, transfer.reads ? Op::read : Op::write, call.fd());
  if (description == nullptr) return -EBADF;
  if (!transfer.reads) note_buffers(call, transfer, transfer.size);
  if (description->is_standard_input && transfer.reads)
    use_standard_input(call.fd(), StandardInput::Demand::read, transfer.size);
  if (transfer.message.msg_iovlen > IOV_MAX) return call.pass_on();
  if (description->kind != FileKind::socket && is_socket_call(call.number)) return -ENOTSOCK;
  if (description->kind == FileKind::random && transfer.reads) {
    for (const iovec& buffer : transfer.buffers()) fill_randomly(call.task, buffer.iov_base, buffer.iov_len);
    return static_cast<long>(transfer.size);
  }
  if (description->link == nullptr) return transfer.reads ? read_file(call) : change_file(call);
  if (description->kind == FileKind::timer && !transfer.reads) return -EINVAL;
  if (description->kind == FileKind::socket && transfer.size == 0 && !is_socket_call(call.number) &&
      transfer.reads) {
    return 0;
  }
  if (!transfer.reads) note_passed_descriptors(transfer.message);

  const long result = move_data(call, *description, transfer);
  if (!transfer.reads) return finish_write(call, result, transfer.flags);
  if (result >= 0) report_back(call, transfer.message);
  return result;
}

}  // namespace

long transfer(const Call& call) {
  Transfer transfer(call);
  const long result = carry_out(call, transfer);
  if (transfer.reads && result > 0) note_buffers(call, transfer, static_cast<std::size_t>(result));
  return result;
}

long transfer_messages(const Call& call) {
  const bool reads = call.number == SYS_recvmmsg;
  int flags = call.get<int>(3);
  long count = 0;
  for (mmsghdr& entry :
       std::span(call.get<mmsghdr*>(1), std::min<unsigned>(call.get<unsigned>(2), IOV_MAX))) {
    const CallWords words{call.fd(), syscall_word(&entry.msg_hdr), flags & ~MSG_WAITFORONE};
    const long result =
        transfer({call.task, reads ? SYS_recvmsg : SYS_sendmsg, words, call.code, call.cancellable});
    if (result < 0) return count > 0 ? count : result;
    entry.msg_len = static_cast<unsigned>(result);
    ++count;
    if ((flags & MSG_WAITFORONE) != 0) flags |= MSG_DONTWAIT;
  }
  return count;
}

long transfer_between(const Call& call, int from, int to) {
  const bool asks_not_to_block =
      call.number != SYS_sendfile &&
      (call.get<unsigned>(call.number == SYS_tee ? 3 : 5) & SPLICE_F_NONBLOCK) != 0;
  for (;;) {
    step_on(call, Op::read, from);
    Description* target = step_on(call, Op::write, to);
    Description* source = describe(from);
    if (source == nullptr || target == nullptr) return -EBADF;
    if (source->is_standard_input)
      use_standard_input(from, StandardInput::Demand::read,
                         call.get<std::size_t>(call.number == SYS_tee        ? 2
                                               : call.number == SYS_sendfile ? 3
                                                                             : 4));
    note_file_written(to);
    if (source->link == nullptr && target->link == nullptr) return call.pass_on();
    const auto move = [&] { return without_blocking(to, [&] { return call.pass_on(); }); };
    const long result = has_backlog(*target) ? -EAGAIN : without_blocking(from, move);
    if (result != -EAGAIN) {
      if (source->socket != nullptr && source->peer() != nullptr) flush_backlog(*source->peer());
      if (source->link != nullptr) note_moved(call.task, *source, true);
      if (target->link != nullptr) note_moved(call.task, *target, false);
      return finish_write(call, result, 0);
    }
    if (source->link != nullptr) record_also(call.task, *source->link, Access::write);
    const bool starved = source->link != nullptr && ready_events(from, POLLIN) == 0;
    BlockingCall blocking(call, starved ? Op::read : Op::write, starved ? from : to,
                          starved ? *source : *target, starved ? POLLIN : POLLOUT);
    if (const long error = blocking.wait(!asks_not_to_block); error != 0) return error;
  }
}

}  // namespace reweave::engine
