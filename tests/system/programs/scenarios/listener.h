// What the scenarios of sockets have in common.
#pragma once

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cstdlib>
#include <cstring>

namespace sockets {

struct Listener {
  explicit Listener(bool listens = true) {
    socklen_t size = sizeof address;
    if (bind(fd, name(), size) != 0 || getsockname(fd, name(), &size) != 0) std::abort();
    if (listens) listen(fd, 8);
  }
  sockaddr* name() { return reinterpret_cast<sockaddr*>(&address); }
  int connect_to(int client) { return connect(client, name(), sizeof address); }
  int client() {
    const int made = socket(AF_INET, SOCK_STREAM, 0);
    return connect_to(made) == 0 ? made : -1;
  }
  [[nodiscard]] int accept_one() const { return accept(fd, nullptr, nullptr); }

  int fd = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
};

inline int option(int fd, int level, int name) {
  int value = -2;
  socklen_t size = sizeof value;
  return getsockopt(fd, level, name, &value, &size) == 0 ? value : -1;
}

inline int events_of(int fd, short events, int timeout = -1) {
  pollfd entry{fd, events, 0};
  poll(&entry, 1, timeout);
  return entry.revents;
}

/// Sends the descriptor `passed` over `fd`, or receives one if that is negative.
inline int exchange(int fd, int passed) {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof passed)> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {CMSG_LEN(sizeof passed), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &passed, sizeof passed);
  if ((passed >= 0 ? sendmsg(fd, &message, 0) : recvmsg(fd, &message, 0)) != 1) std::abort();
  std::memcpy(&passed, CMSG_DATA(header), sizeof passed);
  return passed;
}

}  // namespace sockets
