#include "engine/kernel/net/tcp_calls.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "engine/core/observer.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/kernel/host/shared_names.h"
#include "engine/kernel/net/gateway.h"
#include "engine/kernel/net/ports.h"
#include "engine/kernel/net/socket_options.h"
#include "engine/kernel/net/tcp.h"
#include "engine/kernel/net/tcp_sharing.h"

namespace reweave::engine {
namespace {

/// What a connection from a forked child seems to come from.
constexpr std::uint16_t kPortOfChild = 32768;

void inherit_from_listener(Description& accepted, const Description& listener, const in6_addr& host) {
  const Socket& server = *listener.socket;
  model_as_tcp(accepted, server.family);
  accepted.on_close = listener.on_close;
  accepted.socket->options = server.options;
  accepted.socket->tcp->settings = server.tcp->settings;
  name_accepted_end(*accepted.socket, server, host);
}

void join_listener(Task& task, Description& client, Description& listener) {
  record_also(task, *listener.link, Access::write);
  Description& accepted = make_accepted_end(client);
  const Socket& near = *client.socket;
  Socket& far = *accepted.socket;
  inherit_from_listener(accepted, listener, near.peer_name.host());
  far.peer_name = Address::of(far.family, near.name.host(), near.name.port());
  near.tcp->start_connect(far.tcp);
  queue_connection(listener, accepted);
  order_release(task, client.written);
  notify(task, *listener.link);
}

/// A socket that the outside has refused may try again, and find that a task listens by now.
bool return_from_kernel(int fd, Description& client) {
  tcp_info info{};
  socklen_t size = sizeof info;
  raw_syscall(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &size);
  if (info.tcpi_state != TCP_CLOSE || (ready_events(fd, 0) & POLLERR) != 0) return false;
  client.link->external = false;
  change_carrier(client, make_socket_with_options(*client.socket), Carrier::model);
  return true;
}

/// Resets the connections that were never accepted.
void stop_listening(Task& task, Description& listener) {
  Socket& server = *listener.socket;
  if (!std::exchange(server.listening, false)) return;
  close_gateway(server);
  while (server.first_pending != nullptr) {
    Description& pending = take_pending(server);
    if (pending.socket->outside_fd >= 0) {
      drop_caller(*pending.socket);
      continue;
    }
    pending.socket->tcp->abort();
    pending.socket->tcp->close();
    notify(task, *pending.link);
  }
  remove_server(listener);
  use_socket_names(task, Access::write);
}

/// For shutdown and for connect with AF_UNSPEC, which leave the socket open.
void end_listening(Task& task, int fd, Description& listener) {
  if (listener.socket->carrier == Carrier::shared) {
    raw_syscall(SYS_shutdown, fd, SHUT_RDWR);
    change_carrier(listener, make_socket_with_options(*listener.socket), Carrier::model);
  }
  stop_listening(task, listener);
}

long disconnect_tcp(const Call& call, Description& description) {
  if (description.socket->listening) end_listening(call.task, call.fd(), description);
  if (description.socket->carrier == Carrier::shared)
    end_as_unmodelled("connect with AF_UNSPEC, on a connection that another process shares");
  description.socket->tcp->disconnect();
  notify(call.task, *description.link);
  return 0;
}

/// Without blocking. `accepted` is null if a forked child made the connection.
long take_connection(Socket& server, int fd, int flags, Description*& accepted) {
  if (!server.listening) return -EINVAL;
  if (server.carrier == Carrier::shared) return accept_shared(server, fd, flags, accepted);
  if (server.first_pending == nullptr) return -EAGAIN;
  const Socket& first = *server.first_pending->socket;
  const long result = make_socket_with_options(first.tcp != nullptr ? first : server, flags);
  if (result >= 0) accepted = &take_pending(server);
  return result;
}

Description& adopt_from_child(int fd, const Description& listener) {
  uninstall(fd);
  Description& accepted = *describe(fd);
  Socket& socket = *accepted.socket;
  inherit_from_listener(accepted, listener, listener.socket->name.host());
  socket.peer_name = Address::of(socket.family, socket.name.host(), kPortOfChild);
  socket.tcp->establish();
  change_carrier(accepted, -1, Carrier::shared);
  return accepted;
}

}  // namespace

void model_as_tcp(Description& description, int family) {
  Socket& socket = *description.socket;
  socket.family = family;
  socket.carrier = Carrier::model;
  description.model = socket.tcp = &make_for_run<TcpSocket>(description);
}

void leave_tcp_to_kernel(Description& description) {
  const Socket& socket = *description.socket;
  if (socket.tcp->port != nullptr) {
    note_shared_name(Message(Topic::port, socket.name.port()));
    raw_syscall(SYS_bind, descriptor_of(description), &socket.name.any, socket.name.size);
  }
  change_carrier(description, -1, Carrier::kernel);
  make_external(*description.link);
}

std::optional<long> bind_tcp(Description& description, const Address& address) {
  Socket& socket = *description.socket;
  if (socket.tcp->port != nullptr || socket.tcp->state() != TcpState::closed) return -EINVAL;
  if (!address.is_loopback(socket.family)) return std::nullopt;
  if (socket.family == AF_INET6 && socket.tcp->settings.is_v6_only && is_v4(address.host())) return -EINVAL;
  return bind_port(socket, address);
}

long listen_on_tcp(Description& description) {
  Socket& socket = *description.socket;
  if (socket.listening) return 0;
  if (!socket.tcp->may_listen()) return -EINVAL;
  if (socket.tcp->port == nullptr) {
    const Address any_port =
        Address::of(socket.family, socket.name.size != 0 ? socket.name.host() : in6_addr{}, 0);
    if (const long error = bind_port(socket, any_port); error != 0) return error;
  }
  if (is_port_in_use(socket)) return -EADDRINUSE;
  socket.tcp->listen();
  socket.listening = true;
  socket.has_had_clients = false;
  add_server(description);
  expect_clients();
  return 0;
}

std::optional<long> connect_tcp(const Call& call, Description& client, const Address& address) {
  Socket& socket = *client.socket;
  TcpSocket& tcp = *socket.tcp;
  if (socket.carrier != Carrier::kernel) {
    if (address.size >= sizeof(sa_family_t) && address.any.sa_family == AF_UNSPEC)
      return disconnect_tcp(call, client);
    if (!tcp.may_connect()) {
      const long result = tcp.finish_connect();
      notify(*client.link);
      return result;
    }
  }
  if (address.any.sa_family != socket.family) return std::nullopt;
  use_socket_names(call.task, Access::read);
  Description* listener = find_tcp_listener(address);
  if (listener == nullptr) {
    if (!is_private_port(address)) return std::nullopt;
    if (has_children_since(0)) {
      // Tests find a free port by binding one, and then have a child serve it.
      note_shared_name(Message(Topic::port, address.port()));
      return std::nullopt;
    }
  }
  if (socket.carrier == Carrier::kernel && !return_from_kernel(call.fd(), client)) return std::nullopt;
  if (socket.family == AF_INET6 && tcp.settings.is_v6_only && is_v4(address.host())) return -ENETUNREACH;
  name_client(socket, address);
  if (listener != nullptr) {
    join_listener(call.task, client, choose_tcp_listener(call.task, *listener));
  } else {
    tcp.start_connect(nullptr);
  }
  const long result = is_nonblocking(call.fd()) ? -EINPROGRESS : tcp.finish_connect();
  notify(call.task, *client.link);
  if (listener != nullptr) resume(call.task, call.code);
  return result;
}

void queue_connection(Description& listener, Description& accepted) {
  take_back_tcp_socket(listener);
  add_pending(listener, accepted);
  if (listener.socket->carrier == Carrier::shared) {
    share_pending(listener, accepted);
  } else {
    listener.socket->tcp->announce(POLLIN | POLLRDNORM | POLLPRI | POLLRDBAND);
  }
}

long accept_tcp(const Call& call, Description& listener) {
  const int flags = call.number == SYS_accept4 ? call.get<int>(3) : 0;
  if ((flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)) != 0 || !listener.socket->listening) return -EINVAL;
  BlockingCall blocking(call, Op::accept, call.fd(), listener, POLLIN);
  Description* accepted = nullptr;
  long result = 0;
  while ((result = blocking.may_try() ? take_connection(*listener.socket, blocking.fd(), flags, accepted)
                                      : -EAGAIN) == -EAGAIN) {
    if (const long error = blocking.wait(true); error != 0) return error;
  }
  if (result < 0) return result;
  const int fd = static_cast<int>(result);
  if (accepted != nullptr && accepted->socket->outside_fd >= 0) {
    hand_over(*accepted->socket, fd, call.get<void*>(1), call.get<socklen_t*>(2));
  } else {
    if (accepted != nullptr) {
      install_accepted_end(call.task, fd, *accepted);
      take_back_tcp_socket(*accepted);
    } else {
      accepted = &adopt_from_child(fd, listener);
    }
    accepted->socket->peer_name.copy_to(call.get<void*>(1), call.get<socklen_t*>(2));
  }
  notify(call.task, *listener.link);
  return fd;
}

long shut_down_tcp(const Call& call, Description& description) {
  Socket& socket = *description.socket;
  const int how = call.get<int>(1);
  if (socket.listening) {
    // This is how programs stop a task that is in accept.
    if (how == SHUT_RD || how == SHUT_RDWR) end_listening(call.task, call.fd(), description);
  } else if (socket.carrier == Carrier::shared) {
    if (how == SHUT_WR || how == SHUT_RDWR) socket.tcp->note_shut_writing();
    return call.pass_on();
  }
  return socket.tcp->shut_down(how);
}

void close_tcp(Task& task, Description& description) {
  Socket& socket = *description.socket;
  if (socket.tcp->port != nullptr && !socket.tcp->has_been_connected()) use_socket_names(task, Access::write);
  if (socket.listening && socket.carrier == Carrier::shared && is_inherited(description)) {
    // A child may go on accepting, so tasks must still find it.
    close_gateway(socket);
  } else {
    stop_listening(task, description);
  }
  if (socket.carrier == Carrier::shared && socket.tcp->peer() != nullptr) {
    socket.tcp->port = nullptr;  // The rest is done if the peer is taken back.
  } else {
    socket.tcp->close();
  }
}

long name_tcp(const Call& call, const Socket& socket) {
  const bool is_own = call.number == SYS_getsockname;
  // The peer may have ended the connection.
  if (!is_own) record_also(call.task, *socket.tcp->description.link, Access::read);
  const TcpState state = socket.tcp->state();
  const bool is_connected =
      socket.carrier == Carrier::shared ? !socket.listening : state != TcpState::closed && !socket.listening;
  if (is_own ? socket.name.size == 0 : !is_connected) return call.pass_on();
  if (call.words[1] == 0 || call.words[2] == 0) return -EFAULT;
  (is_own ? socket.name : socket.peer_name).copy_to(call.get<void*>(1), call.get<socklen_t*>(2));
  return 0;
}

bool is_tcp_query(unsigned request) {
  return request == SIOCINQ || request == SIOCOUTQ || request == SIOCOUTQNSD || request == SIOCATMARK;
}

long query_tcp(const Call& call, const TcpSocket& socket) {
  const auto request = call.get<unsigned>(1);
  if (request != SIOCATMARK && socket.state() == TcpState::listening) return -EINVAL;
  if (const long error = call.pass_on(); error != 0) return error;
  *call.get<int*>(2) = request == SIOCATMARK
                           ? static_cast<int>(socket.is_at_mark())
                           : static_cast<int>(request == SIOCINQ ? socket.unread() : socket.unsent());
  return 0;
}

}  // namespace reweave::engine
