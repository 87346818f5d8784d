// What ../random_calls.cpp leaves out: full buffers, calls that block, and children.
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "listener.h"
#include "scenario.h"

namespace {

using sockets::events_of;
using sockets::Listener;
using sockets::option;

void set_option(int fd, int name, int value) { setsockopt(fd, SOL_SOCKET, name, &value, sizeof value); }

struct Connection {
  /// With `buffer`, that is the size of the client's send buffer and of the server's receive buffer.
  explicit Connection(int buffer = 0) {
    if (buffer != 0) set_option(listener.fd, SO_RCVBUF, buffer);
    if (buffer != 0) set_option(client, SO_SNDBUF, buffer);
    if (listener.connect_to(client) != 0) std::abort();
    server = listener.accept_one();
  }

  Listener listener;
  int client = socket(AF_INET, SOCK_STREAM, 0);
  int server = -1;
};

int set_with(int fd, std::uint32_t events) {
  const int set = epoll_create1(0);
  epoll_event event{events, {.fd = fd}};
  epoll_ctl(set, EPOLL_CTL_ADD, fd, &event);
  return set;
}

long await_event(int set) {
  epoll_event event{};
  return epoll_wait(set, &event, 1, -1) == 1 ? static_cast<long>(event.events) : -1;
}

void in_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  SEE(status);
}

}  // namespace

SCENARIO(tcp_stays_writable_after_small_writes) {
  const Connection connection;
  for (int turn = 0; turn < 500; ++turn) {
    events_of(connection.client, POLLOUT);
    write_all(connection.client, "0123456789");
  }
  set_option(connection.server, SO_RCVLOWAT, 5000);
  SEE(events_of(connection.server, POLLIN));
  int waiting = 0;
  SEE(ioctl(connection.server, FIONREAD, &waiting) == 0 ? waiting : -1);
  SEE(read_some(connection.server, 10'000).size());
}

SCENARIO(tcp_small_buffers_fill_and_drain) {
  const Connection connection(16'384);
  const std::string sent = pattern(400'000);
  const int set = set_with(connection.client, EPOLLOUT | EPOLLET);
  const auto send_until_full = [&](std::size_t done) {
    for (long count = 0; done < sent.size() && count >= 0; done += count > 0 ? count : 0)
      count = send(connection.client, &sent[done], sent.size() - done, MSG_DONTWAIT);
    return done;
  };
  std::size_t done = send_until_full(0);
  SEE(done > 16'384 && done < 200'000);
  int unsent = 0;
  SEE(ioctl(connection.client, SIOCOUTQ, &unsent) == 0 && unsent > 0);
  std::string received;
  auto reader = start([&] { received = read_to_end(connection.server); });
  while (done < sent.size() && await_event(set) == EPOLLOUT) done = send_until_full(done);
  close(connection.client);
  reader.join();
  SEE(received == sent);
}

SCENARIO(tcp_reset_ends_a_blocked_write) {
  const Connection connection(16'384);
  const std::string much = pattern(1 << 20);
  const auto closer = start([&] {
    events_of(connection.server, POLLIN);
    close(connection.server);
  });
  const long sent = send(connection.client, much.data(), much.size(), MSG_NOSIGNAL);
  SEE(sent > 0 && sent < std::ssize(much));
  SEE(send(connection.client, "x", 1, MSG_NOSIGNAL));
  SEE(send(connection.client, "x", 1, MSG_NOSIGNAL));
}

SCENARIO(tcp_peek_waits_for_all) {
  const Connection connection;
  const auto writer = start([&] {
    for (const char* part : {"ab", "cd", "ef"}) write_all(connection.client, part);
    shutdown(connection.client, SHUT_WR);
  });
  std::array<char, 8> bytes{};
  SEE(recv(connection.server, bytes.data(), 4, MSG_PEEK | MSG_WAITALL));
  SEE(recv(connection.server, bytes.data(), 8, MSG_PEEK | MSG_WAITALL));
  note("peeked", bytes.data());
  SEE(recv(connection.server, nullptr, 4, MSG_TRUNC));
  note("read", read_to_end(connection.server));
}

SCENARIO(tcp_bad_buffers) {
  const Connection connection;
  void* volatile nowhere = nullptr;
  SEE(write(connection.client, nowhere, 1));
  write_all(connection.client, "kept");
  SEE(read(connection.server, nowhere, 4));
  note("read", read_some(connection.server));
}

SCENARIO(tcp_refusal_wakes_epoll) {
  Listener bound(false);
  const int client = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  SEE(bound.connect_to(client));
  SEE(await_event(set_with(client, EPOLLOUT)));
  SEE(bound.connect_to(client));
}

SCENARIO(tcp_in_nested_sets) {
  const Connection connection;
  const int inner = set_with(connection.server, EPOLLIN);
  const int outer = set_with(inner, EPOLLIN | EPOLLET);
  for (int turn = 0; turn < 2; ++turn) {
    const auto writer = start([&] { write_all(connection.client, "x"); });
    SEE(await_event(outer));
    SEE(await_event(inner));
    note("read", read_some(connection.server));
    SEE(events_of(inner, POLLIN, 0));
  }
}

SCENARIO(tcp_and_pipes_take_turns_in_a_set) {
  const std::array<Connection, 2> connections;
  const Pipe pipe;
  const int set = set_with(pipe.out, EPOLLOUT);
  epoll_event event{};
  for (const Connection& connection : connections) {
    event = {EPOLLOUT, {.fd = connection.client}};
    epoll_ctl(set, EPOLL_CTL_ADD, connection.client, &event);
  }
  std::array<bool, 64> seen{};
  for (int turn = 0; turn < 4 && epoll_wait(set, &event, 1, 0) == 1; ++turn) seen.at(event.data.fd) = true;
  for (const int fd : {pipe.out, connections[0].client, connections[1].client}) SEE(seen.at(fd));
}

SCENARIO(tcp_port_waits_after_an_active_close) {
  Connection connection;
  close(connection.listener.fd);
  close(connection.server);
  note("read", read_some(connection.client));
  close(connection.client);
  SEE(bind(socket(AF_INET, SOCK_STREAM, 0), connection.listener.name(), sizeof connection.listener.address));
}

SCENARIO(tcp_sendfile_and_splice) {
  const Connection connection(16'384);
  const std::string sent = pattern(300'000);
  const int file = open(temporary("served").c_str(), O_RDWR | O_CREAT, 0600);
  write_all(file, sent);
  const Pipe pipe;
  off_t offset = 0;
  std::string received;
  together({[&] {
              sendfile(connection.client, file, &offset, sent.size());
              shutdown(connection.client, SHUT_WR);
            },
            [&] {
              while (splice(connection.server, nullptr, pipe.out, nullptr, 1 << 20, 0) > 0) {
              }
              close(pipe.out);
            },
            [&] {
              while (splice(pipe.in, nullptr, connection.server, nullptr, 1 << 20, 0) > 0) {
              }
              shutdown(connection.server, SHUT_WR);
            },
            [&] { received = read_to_end(connection.client); }});
  SEE(offset);
  SEE(received == sent);
}

SCENARIO(tcp_vectors_with_flags) {
  const Connection connection;
  std::array<char, 4> bytes{'a', 'b', 'c', 'd'};
  const iovec buffer{bytes.data(), bytes.size()};
  SEE(preadv2(connection.server, &buffer, 1, -1, RWF_NOWAIT));
  const auto writer = start([&] { pwritev2(connection.client, &buffer, 1, -1, 0); });
  SEE(preadv2(connection.server, &buffer, 1, -1, 0));
}

SCENARIO(tcp_child_goes_on_with_a_connection) {
  const Connection connection;
  const int set = set_with(connection.client, EPOLLIN);
  write_all(connection.client, "before");
  events_of(connection.server, POLLIN);
  in_child([&] { write_all(connection.server, "got " + read_some(connection.server)); });
  SEE(await_event(set));
  note("read", read_some(connection.client));
  // Only TCP gives these answers, so the run has the connection back.
  close(connection.server);
  SEE(events_of(connection.client, POLLIN | POLLRDHUP));
  write_all(connection.client, "x");
  SEE(events_of(connection.client, 0));
  SEE(option(connection.client, SOL_SOCKET, SO_ERROR));
}

SCENARIO(tcp_child_takes_one_waiting_connection) {
  Listener listener;
  const int first = listener.client();
  write_all(first, "first");
  shutdown(first, SHUT_WR);
  const int second = listener.client();
  write_all(second, "second");
  in_child([&] {
    const int accepted = listener.accept_one();
    write_all(accepted, read_to_end(accepted));
  });
  note("echo", read_to_end(first));
  const int accepted = listener.accept_one();
  note("read", read_some(accepted));
  const auto writer = start([&] { write_all(accepted, "reply"); });
  note("read", read_some(second));
  const int third = listener.client();
  close(listener.accept_one());
  SEE(events_of(third, POLLIN));
}

SCENARIO(tcp_reader_waits_while_a_child_comes_and_goes) {
  const Connection connection;
  std::string received;
  auto reader = start([&] { received = read_to_end(connection.server); });
  write_all(connection.client, "before ");
  in_child([&] { write_all(connection.client, "during "); });
  write_all(connection.client, "after");
  close(connection.client);
  reader.join();
  note("read", received);
}

SCENARIO(tcp_connection_is_passed_over_a_socket) {
  const Connection connection;
  write_all(connection.client, "early");
  std::array<int, 2> ends{};
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  sockets::exchange(ends[0], connection.server);
  close(connection.server);
  const int received = sockets::exchange(ends[1], -1);
  note("read", read_some(received));
  write_all(received, "reply");
  note("read", read_some(connection.client));
}

SCENARIO(tcp_call_keeps_its_socket_open) {
  const Connection connection(16'384);
  const std::string sent = pattern(1 << 20);
  const auto writer = start([&] { write_all(connection.client, sent); });
  // The write has begun, and cannot end before the server reads.
  events_of(connection.server, POLLIN);
  nap(20);
  close(connection.client);
  SEE(read_to_end(connection.server) == sent);
}

SCENARIO(tcp_between_the_two_families) {
  const int listener = socket(AF_INET6, SOCK_STREAM, 0);
  sockaddr_in6 address{.sin6_family = AF_INET6};
  auto* name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  inet_pton(AF_INET6, "::ffff:127.0.0.2", &address.sin6_addr);
  SEE(listener >= 0);
  if (listener < 0) return;
  SEE(bind(listener, name, size));
  SEE(getsockname(listener, name, &size));
  SEE(listen(listener, 1));
  sockaddr_in target{AF_INET, address.sin6_port, {htonl(INADDR_LOOPBACK + 1)}};
  SEE(connect(socket(AF_INET, SOCK_STREAM, 0), reinterpret_cast<sockaddr*>(&target), sizeof target));
  const int accepted = accept(listener, name, &size);
  std::array<char, INET6_ADDRSTRLEN> text{};
  note("from", inet_ntop(AF_INET6, &address.sin6_addr, text.data(), text.size()));
  getsockname(accepted, name, &size);
  note("to", inet_ntop(AF_INET6, &address.sin6_addr, text.data(), text.size()));
}
