#include "engine/kernel/dispatch/transfer.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/passed_descriptors.h"
#include "engine/kernel/fd/signal_file.h"
#include "engine/kernel/fd/standard_input.h"
#include "engine/kernel/fd/timer_file.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/fs/file_times.h"
#include "engine/kernel/fs/paths.h"
#include "engine/kernel/host/influences.h"
#include "engine/kernel/host/machine.h"
#include "engine/kernel/host/random_uuid.h"
#include "engine/kernel/net/socket_calls.h"
#include "engine/kernel/net/stream_parts.h"
#include "engine/kernel/net/tcp.h"
#include "engine/kernel/net/tcp_sharing.h"
#include "engine/kernel/net/udp_calls.h"
#include "engine/kernel/signal/signals.h"
#include "engine/kernel/time/time.h"

namespace reweave::engine {
namespace {

constexpr std::size_t kEverything = SIZE_MAX;

/// Any of the calls, in the form of the most general.
class Transfer {
 public:
  explicit Transfer(const Call& call, int extra_flags = 0)
      : single_{call.get<void*>(1), call.get<std::size_t>(2)} {
    const long number = call.number;
    reads = number == SYS_read || number == SYS_readv || number == SYS_recvfrom || number == SYS_recvmsg;
    is_vector = number == SYS_readv || number == SYS_writev;
    if (is_vector) {
      message.msg_iov = call.get<iovec*>(1);
      message.msg_iovlen = single_.iov_len;
      flags = extra_flags;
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
  bool is_vector = false;  ///< readv or writev
  std::size_t size = 0;
  std::size_t done = 0;
  std::size_t first_part = kEverything;  ///< What arrives before other tasks may run. See stream_parts.h.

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
  if (description.kind == FileKind::input || description.model != nullptr || !is_external(description))
    return kEverything;
  if (!reads) return description.kind == FileKind::socket ? kEverything : PIPE_BUF;
  note_influence(Topic::outside_data);
  const std::size_t bytes = observe(task, bytes_waiting(fd));
  catch_up([&] { return bytes_waiting(fd) >= bytes; });
  return bytes == 0 ? kEverything : bytes;
}

long send_on_tcp(int fd, TcpSocket& tcp, const Transfer& transfer, std::span<iovec> buffers) {
  if ((transfer.flags & MSG_FASTOPEN) != 0 && !tcp.has_been_connected()) end_as_unmodelled("MSG_FASTOPEN");
  if ((transfer.flags & MSG_ZEROCOPY) != 0 && socket_option(fd, SO_ZEROCOPY) != 0)
    end_as_unmodelled("MSG_ZEROCOPY");
  if ((transfer.flags & MSG_OOB) != 0 && tcp.peer() != nullptr &&
      raw_syscall(SYS_fcntl, descriptor_of(tcp.peer()->description), F_GETOWN) > 0) {
    end_as_unmodelled("SIGURG from a TCP socket");
  }
  return tcp.send(
      transfer.size - transfer.done, transfer.flags, transfer.done,
      [&](std::span<char> room) { return copy_from_program(room, buffers); }, transfer.first_part);
}

long receive_on_tcp(TcpSocket& tcp, Transfer& transfer, std::span<iovec> buffers) {
  if ((transfer.flags & MSG_ERRQUEUE) != 0) return -EAGAIN;
  transfer.message.msg_namelen = 0;
  transfer.message.msg_controllen = 0;
  transfer.message.msg_flags = 0;
  const auto drain = [&](std::span<char> bytes) {
    return (transfer.flags & MSG_TRUNC) != 0 ? std::ssize(bytes) : copy_to_program(bytes, buffers);
  };
  if ((transfer.flags & MSG_OOB) == 0)
    return tcp.receive(transfer.size - transfer.done, transfer.flags, transfer.done, drain);
  char byte = 0;
  if (const long result = tcp.receive_urgent(byte, transfer.flags); result != 1) return result;
  transfer.message.msg_flags = transfer.size == 0 ? MSG_OOB | MSG_TRUNC : MSG_OOB;
  return transfer.size == 0 ? 0 : drain({&byte, 1});
}

long attempt_on_socket(Task& task, int fd, Description& description, Transfer& transfer,
                       std::span<iovec> buffers) {
  if (UdpSocket* udp = modelled_udp(description))
    return transfer.reads ? receive_datagram(fd, *udp, transfer.message, transfer.size, transfer.flags)
                          : send_datagram(task, *udp, transfer.message, transfer.size, transfer.flags);
  if (TcpSocket* tcp = modelled_tcp(description))
    return transfer.reads ? receive_on_tcp(*tcp, transfer, buffers)
                          : send_on_tcp(fd, *tcp, transfer, buffers);
  const bool is_shared = description.socket->carrier == Carrier::shared;
  msghdr part = transfer.done == 0 && !is_shared ? transfer.message : msghdr{};
  part.msg_iov = buffers.data();
  part.msg_iovlen = buffers.size();
  if (!transfer.reads) {
    if (is_shared) return send_shared(*description.socket, fd, part, transfer.flags);
    const long sent = raw_syscall(SYS_sendmsg, fd, &part, transfer.flags | MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) note_descriptors_sent(description, part);
    return sent;
  }
  const long result = raw_syscall(SYS_recvmsg, fd, &part, transfer.flags | MSG_DONTWAIT);
  if (result >= 0)
    note_descriptors_received(*bubble().running, description, fd, part, (transfer.flags & MSG_PEEK) != 0);
  if (result >= 0 && transfer.done == 0) {
    transfer.message.msg_namelen = is_shared ? 0 : part.msg_namelen;
    transfer.message.msg_controllen = part.msg_controllen;
    transfer.message.msg_flags = part.msg_flags;
  }
  return result;
}

long attempt(Task& task, int fd, Description& description, Transfer& transfer) {
  // TCP takes all the bytes at once, and holds back those after the first part.
  const std::size_t part = description.model != nullptr ? kEverything : transfer.first_part;
  const std::span<iovec> buffers =
      transfer.rest(std::min(part, most_to_move(task, fd, description, transfer.reads)));
  if (description.kind == FileKind::socket)
    return attempt_on_socket(task, fd, description, transfer, buffers);
  if (description.kind == FileKind::signals)
    return transfer.reads ? read_signal_file(task, description, buffers) : -EINVAL;
  const auto move = [&] {
    // An empty vector never reaches the file, which may have an error for an empty buffer.
    if (transfer.size == 0 && !transfer.is_vector)
      return raw_syscall(transfer.reads ? SYS_read : SYS_write, fd, buffers[0].iov_base, 0);
    return raw_syscall(transfer.reads ? SYS_readv : SYS_writev, fd, buffers.data(), buffers.size());
  };
  // Another process may share the flags of an external descriptor, which is known to be ready anyway.
  const long result = is_external(description) ? move() : without_blocking(fd, move);
  if (result > 0 && description.kind == FileKind::timer) count_expirations(description, buffers[0].iov_base);
  return result;
}

/// Whoever receives a descriptor outside the run may use it in ways that its link does not see.
void note_passed_descriptors(Description& socket, msghdr& message) {
  if (message.msg_controllen == 0 || keeps_passed_descriptors(socket)) return;
  for_each_passed_descriptor(message, [](int fd) {
    Description* description = find_description(fd);
    if (description == nullptr || description->link == nullptr) return;
    share_tcp_socket(*description);
    leave_udp_to_kernel(*description);
    make_external(*description->link);
  });
}

/// Whether a call that has moved some of its bytes goes on for more.
bool wants_more(Description& description, const Transfer& transfer, int fd) {
  if (transfer.done >= transfer.size) return false;
  if (!transfer.reads) return description.kind != FileKind::event;
  if (description.kind != FileKind::socket || (transfer.flags & MSG_OOB) != 0) return false;
  if (const TcpSocket* tcp = modelled_tcp(description)) {
    // Reading makes room, so the peer's next bytes arrive within the call.
    const bool has_more = (transfer.flags & MSG_PEEK) == 0 && tcp->unread() > 0;
    return has_more || (transfer.flags & MSG_WAITALL) != 0 || transfer.done < tcp->settings.low_water;
  }
  return (transfer.flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
         socket_option(fd, SO_TYPE) == SOCK_STREAM;
}

/// Null if poll shows when the call can go on. Otherwise, the link whose next change it has to wait for.
Link* link_to_wait_on(int fd, Description& description, const Transfer& transfer,
                      const Description* receiver) {
  // A datagram may wait for room in its receiver's queue.
  if (receiver != nullptr) return ready_events(fd, POLLOUT) != 0 ? receiver->link : nullptr;
  // What has been peeked at is still there.
  return transfer.done > 0 && transfer.reads && (transfer.flags & MSG_PEEK) != 0 ? description.link : nullptr;
}

/// Lets the receiver see the first part of a send before the rest.
void pause_after_first_part(const Call& call, BlockingCall& blocking, Description& description,
                            Transfer& transfer) {
  record_result(call.task, ResultKind::bytes,
                std::min(transfer.done, std::exchange(transfer.first_part, kEverything)));
  blocking.pause(Op::send_rest);
  if (TcpSocket* tcp = modelled_tcp(description)) {
    tcp->deliver_rest();
    notify(call.task, *description.link);
  }
}

long move_data(const Call& call, Description& description, Transfer& transfer) {
  BlockingCall blocking(call, transfer.reads ? Op::read : Op::write, call.fd(), description,
                        transfer.reads ? POLLIN : POLLOUT);
  const bool sends_datagram =
      !transfer.reads && description.socket != nullptr && description.socket->takes_datagrams;
  Description* receiver =
      sends_datagram ? find_destination(call.task, description, transfer.message) : nullptr;
  const bool never_waits = transfer.size == 0 && description.kind != FileKind::socket;
  if (!transfer.reads && (transfer.flags & MSG_OOB) == 0) {
    const std::size_t part = choose_first_part(call.task, call.fd(), description, transfer.size);
    if (part < transfer.size) transfer.first_part = part;
  }
  for (;;) {
    long result = never_waits || blocking.may_try() ? attempt(call.task, blocking.fd(), description, transfer)
                                                    : -EAGAIN;
    if (result == -EAGAIN) {
      const int never_block = MSG_DONTWAIT | MSG_ERRQUEUE | (transfer.reads ? MSG_OOB : 0);
      result = blocking.wait((transfer.flags & never_block) == 0,
                             link_to_wait_on(blocking.fd(), description, transfer, receiver));
      if (result == 0) continue;
    } else {
      if (receiver != nullptr) note_moved(call.task, *receiver, false);
      note_moved(call.task, description, transfer.reads);
    }
    if (result <= 0) return transfer.done > 0 ? static_cast<long>(transfer.done) : result;
    transfer.done += static_cast<std::size_t>(result);
    if (transfer.first_part != kEverything) pause_after_first_part(call, blocking, description, transfer);
    if (!wants_more(description, transfer, blocking.fd())) return static_cast<long>(transfer.done);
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
  if (description->is_uuid && transfer.reads) return replace_uuid(call, transfer.buffers(), call.pass_on());
  if (description->link == nullptr) return transfer.reads ? read_file(call) : change_file(call);
  if (description->kind == FileKind::timer && !transfer.reads) return -EINVAL;
  if (description->kind == FileKind::socket && transfer.size == 0 && !is_socket_call(call.number) &&
      (transfer.reads || (transfer.is_vector && is_udp(*description)))) {
    return 0;
  }
  if (!transfer.reads) note_passed_descriptors(*description, transfer.message);
  if (!transfer.reads && is_udp(*description))
    route_datagram(call.task, call.fd(), *description, transfer.message, transfer.flags);

  const long result = move_data(call, *description, transfer);
  if (!transfer.reads)
    return finish_write(call, result, transfer.flags | (is_udp(*description) ? MSG_NOSIGNAL : 0));
  if (result >= 0) report_back(call, transfer.message);
  return result;
}

long carry_out_and_note(const Call& call, Transfer& transfer) {
  const long result = carry_out(call, transfer);
  const bool discards = (transfer.flags & MSG_TRUNC) != 0 && !transfer.buffers().empty() &&
                        transfer.buffers()[0].iov_base == nullptr;
  if (transfer.reads && result > 0 && !discards)
    note_buffers(call, transfer, static_cast<std::size_t>(result));
  return result;
}

}  // namespace

long transfer(const Call& call) {
  Transfer transfer(call);
  return carry_out_and_note(call, transfer);
}

long transfer_with_flags(const Call& call) {
  const bool reads = call.number == SYS_preadv2;
  const Description* description = describe(call.fd());
  // With an offset of -1 they are readv and writev.
  if (call.words[3] != -1 || description == nullptr || description->link == nullptr)
    return reads ? call.pass_on() : change_file(call);
  const Call plain{call.task, reads ? SYS_readv : SYS_writev, call.words, call.code, call.cancellable};
  Transfer transfer(plain, (call.get<int>(5) & RWF_NOWAIT) != 0 ? MSG_DONTWAIT : 0);
  return carry_out_and_note(plain, transfer);
}

long transfer_messages(const Call& call) {
  const bool reads = call.number == SYS_recvmmsg;
  int flags = call.get<int>(3);
  auto* timeout = reads ? call.get<timespec*>(4) : nullptr;
  VirtualTime deadline = kNever;
  if (!read_timeout(timeout, deadline)) return -EINVAL;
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
    // Linux looks at the timeout only after each message.
    if (deadline != kNever) *timeout = to_timespec(std::max(deadline - now(), Nanoseconds::zero()));
    if (deadline <= now()) break;
  }
  return count;
}

void note_moved(Task& task, Description& description, bool reads) {
  if (!reads) {
    order_release(task, description.written);
  } else if (Description* peer = description.peer()) {
    order_acquire(task, peer->written);
  }
  notify(task, *description.link);
}

long finish_write(const Call& call, long result, int flags) {
  if (result == -EPIPE && (flags & MSG_NOSIGNAL) == 0) {
    raise_broken_pipe(call.task);
  } else if (result > 0) {
    record_result(call.task, ResultKind::bytes, static_cast<std::uint64_t>(result));
    resume(call.task, call.code);
  }
  return result;
}

}  // namespace reweave::engine
