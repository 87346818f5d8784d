// UDP between tasks, whose state the engine keeps.
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <random>

#include "listener.h"
#include "scenario.h"

namespace {

using sockets::events_of;
using sockets::option;

constexpr short kEveryEvent = POLLIN | POLLOUT | POLLRDHUP | POLLPRI;

void turn_on(int fd, int name, int level = SOL_SOCKET) {
  const int yes = 1;
  setsockopt(fd, level, name, &yes, sizeof yes);
}

struct Udp {
  explicit Udp(int flags = 0) : fd(socket(AF_INET, SOCK_DGRAM | flags, 0)) {}

  sockaddr* name() { return reinterpret_cast<sockaddr*>(&address); }
  /// To `address`, which then has the port.
  int bind_it() {
    socklen_t size = sizeof address;
    return bind(fd, name(), size) == 0 ? getsockname(fd, name(), &size) : -1;
  }
  int connect_to(Udp& other) const { return connect(fd, other.name(), sizeof address); }
  long send_to(Udp& other, std::string_view bytes) const {
    return sendto(fd, bytes.data(), bytes.size(), 0, other.name(), sizeof address);
  }

  int fd;
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
};

Udp bound(int flags = 0) {
  Udp socket(flags);
  if (socket.bind_it() != 0) std::abort();
  return socket;
}

std::string own_host(int fd) {
  sockaddr_in name{};
  socklen_t size = sizeof name;
  getsockname(fd, reinterpret_cast<sockaddr*>(&name), &size);
  return std::string(inet_ntoa(name.sin_addr)) + (name.sin_port != 0 ? " with a port" : "");
}

}  // namespace

SCENARIO(udp_keeps_datagrams_apart) {
  Udp in = bound(SOCK_NONBLOCK);
  const Udp out;
  std::array<char, 4> small{};
  int next = -1;
  SEE(write(out.fd, "x", 1));
  for (const char* text : {"first", "", "third one"}) SEE(out.send_to(in, text));
  SEE(ioctl(in.fd, FIONREAD, &next) + next);
  SEE(read(in.fd, small.data(), 0));
  SEE(recv(in.fd, small.data(), small.size(), MSG_PEEK | MSG_TRUNC));
  iovec part{small.data(), small.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  SEE(recvmsg(in.fd, &message, 0));
  SEE(message.msg_flags);
  SEE(recv(in.fd, small.data(), small.size(), MSG_WAITALL));
  note("last", read_some(in.fd));
  note("then", read_some(in.fd));
  SEE(out.send_to(in, pattern(65'508)));
  SEE(out.send_to(in, pattern(65'507)));
  SEE(read_some(in.fd, 70'000) == pattern(65'507));
}

SCENARIO(udp_names_and_ports) {
  Udp first = bound();
  Udp second;
  second.address = first.address;
  SEE(second.bind_it());
  SEE(first.bind_it());
  note("unbound", own_host(second.fd));
  second.send_to(first, "hello");
  note("after sending", own_host(second.fd));
  SEE(second.connect_to(first));
  note("connected", own_host(second.fd));
  const sockaddr nowhere{AF_UNSPEC, {}};
  SEE(connect(second.fd, &nowhere, sizeof nowhere));
  note("disconnected", own_host(second.fd));

  std::array<Udp, 2> sharers;
  for (const Udp& sharer : sharers) turn_on(sharer.fd, SO_REUSEADDR);
  SEE(sharers[0].bind_it());
  sharers[1].address = sharers[0].address;
  SEE(sharers[1].bind_it());
  first.send_to(sharers[0], "to the later one");
  note("later", read_some(sharers[1].fd));
}

SCENARIO(udp_between_versions_of_ip) {
  const int both = socket(AF_INET6, SOCK_DGRAM, 0);
  sockaddr_in6 name{AF_INET6};
  socklen_t size = sizeof name;
  auto* any = reinterpret_cast<sockaddr*>(&name);
  SEE(both >= 0);
  if (both < 0 || bind(both, any, size) != 0 || getsockname(both, any, &size) != 0) return;
  Udp target;
  target.address.sin_port = name.sin6_port;
  SEE(target.bind_it());
  const Udp old;
  old.send_to(target, "ping");
  std::array<char, INET6_ADDRSTRLEN> text{};
  SEE(recvfrom(both, text.data(), text.size(), 0, any, &size));
  note("source", inet_ntop(AF_INET6, &name.sin6_addr, text.data(), text.size()));
  SEE(sendto(both, "pong", 4, 0, any, size));
  note("answer", read_some(old.fd));
}

SCENARIO(udp_drops_what_does_not_fit) {
  Udp in = bound(SOCK_NONBLOCK);
  const int bytes = 8192;
  setsockopt(in.fd, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
  const Udp out;
  int sent = 0;
  for (int i = 0; i < 40; ++i) sent += out.send_to(in, pattern(1000 + i)) > 0 ? 1 : 0;
  SEE(sent);
  std::array<char, 2000> buffer{};
  int received = 0;
  while (read(in.fd, buffer.data(), buffer.size()) == 1000 + received) ++received;
  // Older kernels let one more in.
  SEE(received == 7 || received == 8);
  out.send_to(in, "room again");
  note("afterwards", read_some(in.fd));
}

SCENARIO(udp_shutdown_ends_a_wait) {
  const Udp in = bound();
  std::string seen;
  {
    const auto reader = start([&] { seen = read_some(in.fd); });
    nap();
    SEE(shutdown(in.fd, SHUT_RDWR));
  }
  note("reader", seen);
  SEE(events_of(in.fd, kEveryEvent));
}

SCENARIO(udp_goes_on_in_the_kernel) {
  Udp in = bound();
  Udp out = bound();
  const int set = epoll_create1(0);
  epoll_event event{EPOLLIN, {}};
  epoll_ctl(set, EPOLL_CTL_ADD, in.fd, &event);
  out.send_to(in, "before");
  turn_on(in.fd, IP_PKTINFO, IPPROTO_IP);
  out.send_to(in, "after");
  for (int i = 0; i < 2; ++i) {
    SEE(epoll_wait(set, &event, 1, -1));
    note("got", read_some(in.fd));
  }
  in.send_to(out, "answer");
  note("got", read_some(out.fd));
}

SCENARIO(udp_with_a_child) {
  Udp in = bound();
  const pid_t child = fork();
  if (child == 0) _exit(Udp().send_to(in, "from the child") > 0 ? 0 : 1);
  note("got", read_some(in.fd));
  SEE(waitpid(child, nullptr, 0) == child);
}

/// A port that has been closed could go to another program, so every socket keeps its own. One that is
/// connected elsewhere refuses a datagram all the same.
SCENARIO(udp_random_calls) {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    std::array all{bound(SOCK_NONBLOCK), bound(SOCK_NONBLOCK), bound(SOCK_NONBLOCK)};
    std::array<int, 3> sets{};
    for (std::size_t at = 0; at < all.size(); ++at) {
      epoll_event event{EPOLLIN | EPOLLRDHUP | (round % 2 != 0 ? EPOLLET : 0U), {}};
      epoll_ctl(sets[at] = epoll_create1(0), EPOLL_CTL_ADD, all[at].fd, &event);
    }
    for (int call = 0; call < 40; ++call) {
      const std::size_t at = random() % all.size();
      const Udp& own = all[at];
      Udp& other = all[random() % all.size()];
      const std::string bytes = pattern(random() % 6);
      std::array<char, 4> buffer{};
      epoll_event event{};
      const auto kind = random() % 32;
      if (kind < 8) SEE(own.send_to(other, bytes));
      if (kind >= 8 && kind < 11) SEE(send(own.fd, bytes.data(), bytes.size(), 0));
      if (kind >= 11 && kind < 18) SEE(recv(own.fd, buffer.data(), buffer.size(), kind == 11 ? MSG_PEEK : 0));
      if (kind >= 18 && kind < 21) SEE(own.connect_to(other));
      if (kind >= 21 && kind < 25) SEE(events_of(own.fd, kEveryEvent, 0));
      if (kind >= 25 && kind < 29) SEE(epoll_wait(sets[at], &event, 1, 0) == 1 ? event.events : 0);
      if (kind >= 29 && kind < 31) SEE(option(own.fd, SOL_SOCKET, SO_ERROR));
      if (kind == 31) SEE(shutdown(own.fd, static_cast<int>(random() % 3)));
    }
    for (const Udp& each : all) close(each.fd);
    for (const int set : sets) close(set);
  }
}
