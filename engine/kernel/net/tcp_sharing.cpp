#include "engine/kernel/net/tcp_sharing.h"

#include <climits>

#include "engine/core/state.h"
#include "engine/kernel/fd/epoll.h"
#include "engine/kernel/fd/passed_descriptors.h"
#include "engine/kernel/fd/ready_list.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/kernel/net/ports.h"
#include "engine/kernel/net/socket_options.h"
#include "engine/kernel/net/tcp.h"
#include "engine/kernel/net/udp_calls.h"

namespace reweave::engine {

struct SharedSockets {
  /// OtherProcesses::newest_running, when the sockets were last looked at.
  std::uint32_t newest_child = 0;
  bool has_run_ended = false;
};

namespace {

template <class Action>
void for_each_tcp_socket(Action action) {
  for (int fd = 0; fd <= highest_descriptor(); ++fd) {
    Description* description = find_description(fd);
    if (description != nullptr && description->socket != nullptr && description->socket->tcp != nullptr)
      action(*description);
  }
}

/// A run that has ended keeps its verdict.
void fail_to_share(std::string_view what) {
  if (!(*this_run().shared_sockets).has_run_ended) end_as_unmodelled(what);
}

long require_descriptor(long result) {
  if (result < 0) fail_to_share("a TCP socket that another process shares, with no descriptor to spare");
  return result;
}

/// Binding to no name makes the kernel choose an abstract one.
long make_named_unix_socket(Address& name) {
  const long fd = require_descriptor(raw_syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
  const sa_family_t no_name = AF_UNIX;
  raw_syscall(SYS_bind, fd, &no_name, sizeof no_name);
  name.size = sizeof name.local;
  raw_syscall(SYS_getsockname, fd, &name.any, &name.size);
  return fd;
}

/// A Unix socket holds a few hundred small writes by default, and TCP far more.
void enlarge_send_buffer(long fd) {
  const int most = INT_MAX / 2;
  raw_syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_SNDBUF, &most, sizeof most);
}

/// Has the Unix socket `fd` send all that `receiver` has yet to read.
void send_in_flight(long fd, TcpSocket& receiver) {
  enlarge_send_buffer(fd);
  const std::span<char> bytes = receiver.in_flight();
  if (!bytes.empty() && raw_syscall(SYS_sendto, fd, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
                                    nullptr, 0) != std::ssize(bytes)) {
    fail_to_share(
        "a TCP connection that another process shares, with more in flight than a Unix socket holds");
  }
  receiver.drop_in_flight();
  if (receiver.peer() == nullptr || receiver.peer()->has_shut_writing())
    raw_syscall(SYS_shutdown, fd, SHUT_WR);
}

void share_connection(TcpSocket& near) {
  std::array<int, 2> ends{-1, -1};
  require_descriptor(raw_syscall(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, ends.data()));
  TcpSocket* far = near.peer();
  send_in_flight(ends[1], near);
  if (far != nullptr) send_in_flight(ends[0], *far);
  change_carrier(near.description, ends[0], Carrier::shared);
  if (far != nullptr) {
    change_carrier(far->description, ends[1], Carrier::shared);
  } else {
    raw_syscall(SYS_close, ends[1]);
  }
}

void share_listener(Description& listener) {
  const long fd = make_named_unix_socket(listener.socket->carrier_name);
  raw_syscall(SYS_listen, fd, INT_MAX);
  change_carrier(listener, fd, Carrier::shared);
  for (Description* pending = listener.socket->first_pending; pending != nullptr;
       pending = pending->socket->next_pending) {
    share_pending(listener, *pending);
  }
}

/// Null unless the socket's connection has yet to be accepted.
Description* listener_awaited_by(const TcpSocket& client) {
  if (client.peer() == nullptr || client.peer()->description.descriptors > 0) return nullptr;
  for (Description* server = first_server(); server != nullptr; server = server->socket->next_server) {
    for (Description* pending = server->socket->first_pending; pending != nullptr;
         pending = pending->socket->next_pending) {
      if (pending == &client.peer()->description) return server;
    }
  }
  return nullptr;
}

/// Puts the socket that `maker` has as `fresh` under this process's descriptors for `description`.
void put_under(const Description& description, ProcessEntry* maker, int fresh) {
  const int first = descriptor_of(description);
  if (first < 0) return;
  const bool is_own = maker == this_process().entry;
  const int own = is_own ? fresh : static_cast<int>(require_descriptor(copy_descriptor_from(maker, fresh)));
  const bool is_only = description.descriptors == 1;
  for (int fd = is_only ? first : 0; fd <= (is_only ? first : highest_descriptor()); ++fd) {
    if (find_description(fd) == &description) move_onto(own, fd);
  }
  if (!is_own) raw_syscall(SYS_close, own);
}

enum class StreamEnd : std::uint8_t { none, finished, reset };

/// Moves what waits in the Unix socket of `receiver` to its own queue.
StreamEnd receive_in_flight(TcpSocket& receiver) {
  if (receiver.description.descriptors == 0) return StreamEnd::none;
  for (std::array<char, 4096> bytes{};;) {
    const long count = raw_syscall(SYS_recvfrom, descriptor_of(receiver.description), bytes.data(),
                                   bytes.size(), MSG_DONTWAIT, nullptr, nullptr);
    if (count <= 0)
      return count == -EAGAIN ? StreamEnd::none : count == 0 ? StreamEnd::finished : StreamEnd::reset;
    receiver.add_in_flight({bytes.data(), static_cast<std::size_t>(count)});
  }
}

void return_to_model(Description& description) {
  change_carrier(description, require_descriptor(make_socket_with_options(*description.socket)),
                 Carrier::model);
}

void take_back_connection(TcpSocket& near, TcpSocket& far) {
  const StreamEnd from_far = receive_in_flight(near);
  const StreamEnd from_near = receive_in_flight(far);
  if (from_near == StreamEnd::finished) near.shut_down(SHUT_WR);
  if (from_far == StreamEnd::finished) far.shut_down(SHUT_WR);
  if (from_far == StreamEnd::reset) far.abort();
  if (far.description.descriptors == 0) far.close();
  return_to_model(near.description);
  return_to_model(far.description);
}

}  // namespace

void change_carrier(Description& description, long fresh, Carrier carrier) {
  Socket& socket = *description.socket;
  if (carrier == Carrier::shared) apply_options(socket, static_cast<int>(fresh), carrier);
  Description* const changed = &description;
  run_in_each_process([changed] { withdraw_from_epoll_sets(*changed); });
  if (fresh >= 0) {
    run_in_each_process([changed, maker = this_process().entry, fresh] {
      put_under(*changed, maker, static_cast<int>(fresh));
    });
    raw_syscall(SYS_close, fresh);
  }
  socket.carrier = carrier;
  description.model = carrier == Carrier::model ? socket.tcp : nullptr;
  run_in_each_process([changed] { rejoin_epoll_sets(*changed); });
  notify(*description.link);
}

void share_all_tcp_sockets() {
  (*this_run().shared_sockets).newest_child = children_started() + 1;
  for_each_tcp_socket(share_tcp_socket);
  leave_all_udp_to_kernel();
}

void leave_sockets_to_later_runs() {
  if (bubble().whole_program || this_process().descriptor_table.if_made() == nullptr) return;
  (*this_run().shared_sockets).has_run_ended = true;
  for_each_tcp_socket(share_tcp_socket);
  leave_all_udp_to_kernel();
  for (int fd = 0; fd <= highest_descriptor(); ++fd) {
    if (Description* description = find_description(fd)) close_ready_list(*description);
  }
}

void share_tcp_socket(Description& description) {
  TcpSocket* tcp = modelled_tcp(description);
  if (tcp == nullptr) return;
  if (tcp->state() == TcpState::listening) {
    share_listener(description);
  } else if (Description* listener = listener_awaited_by(*tcp)) {
    share_tcp_socket(*listener);
  } else if (tcp->has_been_connected() && !tcp->has_error()) {
    share_connection(*tcp);
  }
}

void share_pending(Description& listener, Description& accepted) {
  Socket& socket = *accepted.socket;
  const long fd = make_named_unix_socket(socket.carrier_name);
  const Address& target = listener.socket->carrier_name;
  if (raw_syscall(SYS_connect, fd, &target.any, target.size) != 0)
    fail_to_share("a listener that another process shares, with a full queue");
  // One from a gateway is only a place in the queue.
  TcpSocket* client = socket.tcp != nullptr ? socket.tcp->peer() : nullptr;
  if (socket.tcp != nullptr) {
    send_in_flight(fd, *socket.tcp);
    socket.carrier = Carrier::shared;
    accepted.model = nullptr;
    socket.may_go_to_child = true;
    make_external(*accepted.link);
  }
  if (client != nullptr) {
    change_carrier(client->description, fd, Carrier::shared);
  } else {
    raw_syscall(SYS_close, fd);
  }
}

long accept_shared(Socket& listener, int fd, int flags, Description*& accepted) {
  Address client;
  client.size = sizeof client.local;
  const long result =
      without_blocking(fd, [&] { return raw_syscall(SYS_accept4, fd, &client.any, &client.size, flags); });
  accepted = nullptr;
  if (result < 0) return result;
  enlarge_send_buffer(result);
  apply_options(listener, static_cast<int>(result), Carrier::shared);
  if (!comes_from_task(static_cast<int>(result))) return result;
  // A child has taken those that came before it.
  while (accepted == nullptr && listener.first_pending != nullptr) {
    Description& pending = take_pending(listener);
    if (pending.socket->carrier_name.has_same_bytes(client)) accepted = &pending;
  }
  return result;
}

long send_shared(Socket& socket, int fd, const msghdr& message, int flags) {
  const long result = raw_syscall(SYS_sendmsg, fd, &message, flags | MSG_DONTWAIT | MSG_NOSIGNAL);
  if (result != -EPIPE || socket.tcp->has_shut_writing()) return result;
  // TCP learns that the peer has closed only from the answer to its next segment.
  socket.tcp->note_shut_writing();
  long size = 0;
  for (const iovec& buffer : std::span(message.msg_iov, message.msg_iovlen))
    size += static_cast<long>(buffer.iov_len);
  return size;
}

void take_back_tcp_socket(Description& description) {
  Socket& socket = *description.socket;
  // The other end may be in any of the run's processes, and a Unix socket serves those well enough.
  if (has_process_table()) return;
  if (socket.carrier != Carrier::shared || description.link->external || is_inherited(description)) return;
  if (socket.listening) {
    if (description.descriptors == 0 || ready_events(descriptor_of(description), POLLIN) != 0) return;
    socket.first_pending = socket.last_pending = nullptr;  // Children have taken them.
    return_to_model(description);
  } else if (TcpSocket* peer = socket.tcp->peer(); peer != nullptr && !is_external(description)) {
    take_back_connection(*socket.tcp, *peer);
  }
}

void take_back_tcp_sockets() {
  SharedSockets* shared = this_run().shared_sockets.if_made();
  if (shared == nullptr || shared->newest_child == other_processes().newest_running) return;
  shared->newest_child = other_processes().newest_running;
  for_each_tcp_socket(take_back_tcp_socket);
}

bool connect_from_child(int fd, const sockaddr* address, socklen_t size, long& result) {
  if (first_server() == nullptr) return false;
  const Description* listener = find_tcp_listener(Address::at(address, size));
  if (listener == nullptr || socket_option(fd, SO_TYPE) != SOCK_STREAM) return false;
  const long fresh = raw_syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0);
  enlarge_send_buffer(fresh);
  const Address& name = listener->socket->carrier_name;
  result = raw_syscall(SYS_connect, fresh, &name.any, name.size);
  if (result == 0) move_onto(static_cast<int>(fresh), fd);
  raw_syscall(SYS_close, fresh);
  return true;
}

}  // namespace reweave::engine
