#include "engine/kernel/net/backlog.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include "engine/core/state.h"
#include "engine/kernel/fd/epoll.h"
#include "engine/kernel/net/loopback.h"
#include "engine/kernel/net/sockets.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {

/// A ring of bytes.
struct Backlog {
  /// About what Linux's default buffers hold on loopback.
  static constexpr std::size_t kCapacity = std::size_t{5} << 19;

  char* bytes = static_cast<char*>(allocate_for_run(kCapacity));
  std::size_t begin = 0;
  std::size_t size = 0;
  Backlog* next_spare = nullptr;
};

struct SpareBacklogs {
  Backlog* spare = nullptr;
};

namespace {

SpareBacklogs& backlogs() { return *this_run().backlogs; }

long hold(Socket& socket, const msghdr& message) {
  if (socket.backlog == nullptr)
    socket.backlog = backlogs().spare != nullptr
                         ? std::exchange(backlogs().spare, backlogs().spare->next_spare)
                         : &make_for_run<Backlog>();
  Backlog& backlog = *socket.backlog;
  const std::size_t before = backlog.size;
  for (const iovec& buffer : std::span(message.msg_iov, message.msg_iovlen)) {
    for (std::size_t done = 0; done < buffer.iov_len && backlog.size < Backlog::kCapacity;) {
      const std::size_t end = (backlog.begin + backlog.size) % Backlog::kCapacity;
      const std::size_t count =
          std::min({buffer.iov_len - done, Backlog::kCapacity - backlog.size, Backlog::kCapacity - end});
      std::memcpy(backlog.bytes + end, static_cast<const char*>(buffer.iov_base) + done, count);
      backlog.size += count;
      done += count;
    }
  }
  return backlog.size > before ? static_cast<long>(backlog.size - before) : -EAGAIN;
}

long size_of(const msghdr& message) {
  std::size_t size = 0;
  for (const iovec& buffer : std::span(message.msg_iov, message.msg_iovlen)) size += buffer.iov_len;
  return static_cast<long>(size);
}

}  // namespace

long send_as_tcp(int fd, Description& description, const msghdr& message, int flags) {
  Socket& socket = *description.socket;
  if (socket.has_shut_writing || socket.peer_name.size == 0) return -EPIPE;
  if (size_of(message) == 0) return 0;
  if (Description* peer = description.peer()) stop_lingering(*peer);
  if (has_backlog(description)) return hold(socket, message);
  const long result = raw_syscall(SYS_sendmsg, fd, &message, flags | MSG_NOSIGNAL);
  // TCP learns that the peer has closed only from the answer to its next segment.
  if (result == -EPIPE && !std::exchange(socket.has_written_to_closed_peer, true)) return size_of(message);
  // Only a task's read would flush it.
  return result == -EAGAIN && !is_external(description) ? hold(socket, message) : result;
}

bool has_backlog(const Description& description) {
  return description.socket != nullptr && description.socket->backlog != nullptr;
}

void flush_backlog(Description& description) {
  if (!has_backlog(description)) return;
  Backlog& backlog = *description.socket->backlog;
  const int fd = description.socket->closed ? description.socket->lingering_fd : description.fd;
  while (backlog.size > 0) {
    const long sent = raw_syscall(SYS_sendto, fd, backlog.bytes + backlog.begin,
                                  std::min(backlog.size, Backlog::kCapacity - backlog.begin),
                                  MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0);
    if (sent == -EAGAIN) return;
    const std::size_t gone = sent > 0 ? static_cast<std::size_t>(sent) : backlog.size;
    backlog.begin = (backlog.begin + gone) % Backlog::kCapacity;
    backlog.size -= gone;
  }
  if (description.socket->has_shut_writing) raw_syscall(SYS_shutdown, fd, SHUT_WR);
  backlog.begin = 0;
  backlog.next_spare = std::exchange(backlogs().spare, std::exchange(description.socket->backlog, nullptr));
}

void keep_open_until_flushed(Description& description) {
  Socket& socket = *description.socket;
  socket.closed = true;
  Description* peer = description.link->two_ended ? description.peer() : nullptr;
  if (!socket.stands_in_for_tcp || peer == nullptr) return;
  stop_lingering(*peer);
  int unread = 0;
  raw_syscall(SYS_ioctl, description.fd, FIONREAD, &unread);
  if (peer->socket->closed || (is_external(description) && !has_backlog(description))) return;
  if (unread > 0 || resets_on_close(socket)) {
    // With unread data the kernel reports the reset itself, to a reader.
    if (unread == 0) peer->socket->error = ECONNRESET;
    peer->socket->has_written_to_closed_peer = true;
    return;
  }
  withdraw_from_epoll_sets(description);
  socket.lingering_fd = hidden_duplicate(description.fd);
  socket.has_shut_writing = true;
  if (!has_backlog(description)) raw_syscall(SYS_shutdown, description.fd, SHUT_WR);
}

void stop_lingering(Description& description) {
  Socket& socket = *description.socket;
  if (socket.lingering_fd >= 0) raw_syscall(SYS_close, std::exchange(socket.lingering_fd, -1));
}

}  // namespace reweave::engine
