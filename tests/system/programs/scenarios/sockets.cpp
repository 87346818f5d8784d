#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "listener.h"
#include "scenario.h"

namespace {

using sockets::events_of;
using sockets::exchange;
using sockets::Listener;
using sockets::option;

void echo(int fd) {
  write_all(fd, read_to_end(fd));
  close(fd);
}

}  // namespace

SCENARIO(socket_pair_flags) {
  std::array<int, 2> ends{};
  SEE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()));
  std::array<char, 8> bytes{};
  SEE(recv(ends[0], bytes.data(), 8, MSG_DONTWAIT));
  auto sender = start([&] {
    for (const char* part : {"abc", "def", "gh"}) write_all(ends[1], part);
  });
  SEE(recv(ends[0], bytes.data(), 1, MSG_PEEK));
  SEE(recv(ends[0], bytes.data(), 8, MSG_WAITALL));
  sender.join();
  note("received", {bytes.data(), 8});
  SEE(shutdown(ends[1], SHUT_WR));
  SEE(recv(ends[0], bytes.data(), 8, 0));
  SEE(send(ends[1], "x", 1, MSG_NOSIGNAL));
  SEE(recv(Pipe().in, bytes.data(), 8, 0));
}

SCENARIO(datagram_pair) {
  std::array<int, 2> ends{};
  SEE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends.data()));
  const auto sender = start([&] {
    for (const std::string_view message : {"one", "", "a longer one"})
      send(ends[1], message.data(), message.size(), 0);
  });
  std::array<char, 4> bytes{};
  for (int turn = 0; turn < 3; ++turn) SEE(recv(ends[0], bytes.data(), 4, MSG_TRUNC));
}

SCENARIO(passing_a_descriptor) {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  const Pipe pipe;
  const auto receiver = start([&] { write_all(exchange(ends[1], -1), "through the copy"); });
  exchange(ends[0], pipe.out);
  note("read", read_some(pipe.in));
}

SCENARIO(socket_timeouts) {
  Listener listener;
  const timeval timeout{0, 20'000};
  SEE(setsockopt(listener.fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
  SEE(takes(10, [&] { SEE(listener.accept_one()); }));
  const int client = listener.client();
  setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  SEE(takes(10, [&] { note("read", read_some(client)); }));
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  const std::string much = pattern(1 << 20);
  const long sent = write(ends[0], much.data(), much.size());
  SEE(sent > 0 && sent < (1 << 20));
  SEE(write(ends[0], much.data(), much.size()));
}

SCENARIO(unix_listener) {
  sockaddr_un address{AF_UNIX, {}};
  temporary("socket").copy(address.sun_path, sizeof address.sun_path - 1);
  const auto* name = reinterpret_cast<const sockaddr*>(&address);
  const int server = socket(AF_UNIX, SOCK_STREAM, 0);
  const int client = socket(AF_UNIX, SOCK_STREAM, 0);
  SEE(connect(client, name, sizeof address));
  SEE(bind(server, name, sizeof address));
  SEE(connect(client, name, sizeof address));
  SEE(accept(server, nullptr, nullptr));
  SEE(listen(server, 1));
  const auto serving = start([&] { echo(accept4(server, nullptr, nullptr, SOCK_CLOEXEC)); });
  SEE(connect(client, name, sizeof address));
  write_all(client, "hello");
  shutdown(client, SHUT_WR);
  note("echo", read_to_end(client));
  unlink(address.sun_path);
}

SCENARIO(tcp_echo) {
  Listener listener;
  const auto serving = start([&] { echo(listener.accept_one()); });
  const int client = listener.client();
  const std::string sent = pattern(1 << 20);
  write_all(client, sent);
  SEE(shutdown(client, SHUT_WR));
  SEE(read_to_end(client) == sent);
}

SCENARIO(tcp_takes_in_small_writes_before_any_read) {
  Listener listener;
  const int client = listener.client();
  for (int turn = 0; turn < 1000; ++turn) write_all(client, "0123456789");
  close(client);
  SEE(read_to_end(listener.accept_one()).size());
}

SCENARIO(tcp_names_and_options) {
  Listener listener;
  SEE(listener.address.sin_port != 0);
  SEE(bind(socket(AF_INET, SOCK_STREAM, 0), listener.name(), sizeof listener.address));
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in own{};
  sockaddr_in seen{};
  socklen_t size = sizeof own;
  SEE(getpeername(client, reinterpret_cast<sockaddr*>(&seen), &size));
  SEE(send(client, "x", 1, MSG_NOSIGNAL));
  note("read", read_some(client));
  const int yes = 1;
  SEE(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes));
  SEE(listener.connect_to(client));
  SEE(listener.connect_to(client));
  const int server = accept(listener.fd, reinterpret_cast<sockaddr*>(&seen), &size);
  SEE(getsockname(client, reinterpret_cast<sockaddr*>(&own), &size));
  SEE(std::memcmp(&own, &seen, size));
  note("peer", inet_ntoa(seen.sin_addr));
  SEE(getpeername(client, reinterpret_cast<sockaddr*>(&seen), &size) == 0 &&
      seen.sin_port == listener.address.sin_port);
  SEE(option(client, IPPROTO_TCP, TCP_NODELAY));
  SEE(setsockopt(server, SOL_SOCKET, SO_KEEPALIVE, &yes, sizeof yes));
  for (const int name : {SO_KEEPALIVE, SO_DOMAIN, SO_TYPE, SO_PROTOCOL, SO_ACCEPTCONN, SO_ERROR})
    SEE(option(server, SOL_SOCKET, name));
  SEE(option(listener.fd, SOL_SOCKET, SO_ACCEPTCONN));
  SEE(accept(server, nullptr, nullptr));
}

SCENARIO(tcp_without_blocking) {
  Listener listener;
  fcntl(listener.fd, F_SETFL, O_NONBLOCK);
  SEE(listener.accept_one());
  const int client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const int set = epoll_create1(0);
  epoll_event event{EPOLLIN | EPOLLRDHUP, {}};
  SEE(epoll_ctl(set, EPOLL_CTL_ADD, client, &event));
  SEE(listener.connect_to(client));
  SEE(events_of(client, POLLOUT));
  SEE(option(client, SOL_SOCKET, SO_ERROR));
  SEE(events_of(listener.fd, POLLIN));
  const int server = listener.accept_one();
  SEE(fcntl(server, F_GETFL));
  note("read", read_some(client));
  const auto closer = start([&] { close(server); });
  SEE(epoll_wait(set, &event, 1, -1));
  SEE(event.events);
  SEE(events_of(client, POLLIN | POLLOUT | POLLRDHUP));
  note("read", read_some(client));
}

SCENARIO(tcp_refused) {
  Listener bound(false);
  SEE(bound.connect_to(socket(AF_INET, SOCK_STREAM, 0)));
  const int client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  SEE(bound.connect_to(client));
  SEE(events_of(client, POLLOUT));
  SEE(option(client, SOL_SOCKET, SO_ERROR));
  SEE(option(client, SOL_SOCKET, SO_ERROR));
}

SCENARIO(tcp_peer_goes_away) {
  Listener listener;
  const int client = listener.client();
  close(listener.accept_one());
  note("read", read_some(client));
  SEE(send(client, "x", 1, MSG_NOSIGNAL));
  events_of(client, 0);
  SEE(send(client, "x", 1, MSG_NOSIGNAL));

  const int unheard = listener.client();
  const int server = listener.accept_one();
  write_all(unheard, "never read");
  events_of(server, POLLIN);
  close(server);
  note("read", read_some(unheard));
  note("read", read_some(unheard));
}

SCENARIO(tcp_reset_by_linger) {
  Listener listener;
  const int client = listener.client();
  const int server = listener.accept_one();
  const linger at_once{1, 0};
  SEE(setsockopt(server, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once));
  const auto closer = start([&] { close(server); });
  note("read", read_some(client));
}

SCENARIO(shutdown_ends_accept_and_recv) {
  Listener listener;
  const int client = listener.client();
  SEE(listener.accept_one() >= 0);
  const auto stopper = start([&] {
    nap();
    shutdown(listener.fd, SHUT_RDWR);
    nap();
    shutdown(client, SHUT_RDWR);
  });
  SEE(listener.accept_one());
  note("read", read_some(client));
}

SCENARIO(udp_on_loopback) {
  const int server = socket(AF_INET, SOCK_DGRAM, 0);
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  auto* name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  SEE(bind(server, name, size));
  getsockname(server, name, &size);
  const auto sender = start([&] { sendto(socket(AF_INET, SOCK_DGRAM, 0), "ping", 4, 0, name, size); });
  note("read", read_some(server));
}

SCENARIO(child_connects_to_its_parent) {
  Listener listener;
  const pid_t child = fork();
  if (child == 0) {
    write_all(listener.client(), "from the child");
    _exit(0);
  }
  note("read", read_to_end(listener.accept_one()));
  SEE(waitpid(child, nullptr, 0) == child);
}

SCENARIO(child_serves_its_parents_listener) {
  for (const bool parent_closes : {false, true}) {
    Listener listener;
    const pid_t child = fork();
    if (child == 0) {
      echo(listener.accept_one());
      _exit(0);
    }
    if (parent_closes) close(listener.fd);
    const int client = listener.client();
    write_all(client, "hello");
    shutdown(client, SHUT_WR);
    note("echo", read_to_end(client));
    SEE(waitpid(child, nullptr, 0) == child);
  }
}

SCENARIO(named_datagrams_wait_for_room) {
  sockaddr_un address{AF_UNIX, {}};
  temporary("datagrams").copy(address.sun_path, sizeof address.sun_path - 1);
  const auto* name = reinterpret_cast<const sockaddr*>(&address);
  const int server = socket(AF_UNIX, SOCK_DGRAM, 0);
  const int loose = socket(AF_UNIX, SOCK_DGRAM, 0);
  const int joined = socket(AF_UNIX, SOCK_DGRAM, 0);
  SEE(sendto(loose, "a", 1, 0, name, sizeof address));
  SEE(send(loose, "a", 1, 0));
  SEE(bind(server, name, sizeof address));
  SEE(connect(joined, name, sizeof address));
  constexpr int kMoreThanFit = 600;
  int total = 0;
  together({[&] {
              for (int turn = 0; turn < kMoreThanFit; ++turn) sendto(loose, "a", 1, 0, name, sizeof address);
            },
            [&] {
              for (int sent = 0; sent < kMoreThanFit; events_of(joined, POLLOUT))
                sent += send(joined, "bc", 2, MSG_DONTWAIT) == 2 ? 1 : 0;
            },
            [&] {
              nap();
              for (int turn = 0; turn < 2 * kMoreThanFit; ++turn)
                total += static_cast<int>(read_some(server).size());
            }});
  SEE(total);
  close(server);
  SEE(send(joined, "x", 1, 0));
  unlink(address.sun_path);
}

SCENARIO(recvmmsg_ends_at_its_timeout) {
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_DGRAM, 0, ends.data());
  write_all(ends[0], "a");
  char byte = 0;
  iovec buffer{&byte, 1};
  std::array<mmsghdr, 2> messages{};
  for (mmsghdr& message : messages) message.msg_hdr = {.msg_iov = &buffer, .msg_iovlen = 1};
  timespec timeout{0, -1};
  SEE(recvmmsg(ends[1], messages.data(), 2, 0, &timeout));
  timeout = {};
  SEE(recvmmsg(ends[1], messages.data(), 2, 0, &timeout));
}
