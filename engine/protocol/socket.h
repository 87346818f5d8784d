// Whole messages and descriptors on the Unix sockets of call.h.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace reweave::wire {

/// Sends `bytes` and then end of file. If the peer has gone, what is read from it will show that.
inline void send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) break;
    if (sent > 0) bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
  shutdown(socket, SHUT_WR);
}

inline std::string receive_all(int socket) {
  std::string bytes;
  for (std::array<char, 4096> buffer{};;) {
    const ssize_t size = recv(socket, buffer.data(), buffer.size(), 0);
    if (size == 0 || (size < 0 && errno != EINTR)) return bytes;
    if (size > 0) bytes.append(buffer.data(), static_cast<std::size_t>(size));
  }
}

struct CallSockets {
  int factory = -1;
  int caller = -1;
};

class Envelope {
 public:
  Envelope() = default;
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  bool send(int socket, const CallSockets& sockets) {
    cmsghdr* header = CMSG_FIRSTHDR(&message_);
    header->cmsg_len = CMSG_LEN(sizeof sockets);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &sockets, sizeof sockets);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message_, MSG_NOSIGNAL)) == 1;
  }

  /// Empty at end of file.
  std::optional<CallSockets> receive(int socket) {
    CallSockets sockets;
    if (TEMP_FAILURE_RETRY(recvmsg(socket, &message_, MSG_CMSG_CLOEXEC)) != 1 ||
        message_.msg_controllen < CMSG_LEN(sizeof sockets)) {
      return std::nullopt;
    }
    std::memcpy(&sockets, CMSG_DATA(CMSG_FIRSTHDR(&message_)), sizeof sockets);
    return sockets;
  }

 private:
  char byte_ = 0;
  iovec data_{&byte_, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(CallSockets))> control_{};
  msghdr message_{
      .msg_iov = &data_, .msg_iovlen = 1, .msg_control = control_.data(), .msg_controllen = control_.size()};
};

}  // namespace reweave::wire
