// Whole messages and descriptors on the Unix sockets of call.h.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <string>
#include <string_view>

#include "engine/protocol/envelope.h"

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

inline void send_sockets(int socket, const CallSockets& sockets) {
  Envelope<char, 2> envelope(0, std::array{sockets.factory, sockets.caller});
  TEMP_FAILURE_RETRY(sendmsg(socket, envelope.message(), MSG_NOSIGNAL));
}

/// Empty at end of file.
inline std::optional<CallSockets> receive_sockets(int socket) {
  Envelope<char, 2> envelope;
  if (TEMP_FAILURE_RETRY(recvmsg(socket, envelope.message(), MSG_CMSG_CLOEXEC)) != 1) return std::nullopt;
  const auto [factory, caller] = envelope.descriptors();
  return caller >= 0 ? std::optional(CallSockets{factory, caller}) : std::nullopt;
}

}  // namespace reweave::wire
