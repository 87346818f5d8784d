#include "engine/kernel/net/socket_calls.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "engine/base/environment.h"
#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/fs/file_steps.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/kernel/host/shared_names.h"
#include "engine/kernel/net/gateway.h"
#include "engine/kernel/net/tcp_calls.h"
#include "engine/kernel/net/udp.h"
#include "engine/kernel/net/udp_calls.h"
#include "engine/platform/file_key.h"

namespace reweave::engine {
namespace {

/// REWEAVE_REAL_SOCKETS makes every named socket external.
bool wants_real_sockets() {
  const char* value = find_variable(environ, "REWEAVE_REAL_SOCKETS");
  return value != nullptr && *value != '\0' && *value != '0';
}

/// Null unless the call's descriptor is a socket.
Description* step_on_socket(const Call& call, Op op) {
  Description* description = step_on(call, op, call.fd());
  return description != nullptr && description->socket != nullptr ? description : nullptr;
}

/// The address in a call's second and third arguments.
Address address_in(const Call& call) { return Address::at(call.get<const void*>(1), call.get<socklen_t>(2)); }

/// 0 for an abstract name, or if nothing is there.
std::uint64_t inode_at(const Address& address) {
  std::array<char, sizeof address.local.sun_path + 1> path{};
  std::memcpy(path.data(), address.local.sun_path, sizeof address.local.sun_path);
  struct stat status{};
  return raw_syscall(SYS_stat, path.data(), &status) == 0 ? file_key(status) : 0;
}

Description* find_unix_listener(const Address& address) {
  const std::uint64_t inode = inode_at(address);
  for (Description* server = first_server(); server != nullptr; server = server->socket->next_server) {
    const Socket& socket = *server->socket;
    if (socket.family != AF_UNIX || !is_open_to_all(socket) || socket.inode != inode) continue;
    if (inode != 0 || socket.name.has_same_bytes(address)) return server;
  }
  return nullptr;
}

long connect_inside(const Call& call, Description& client, Description& listener) {
  BlockingCall blocking(call, Op::connect, call.fd(), client, POLLOUT);
  for (;;) {
    record_also(call.task, *listener.link, Access::write);
    const long result = without_blocking(
        blocking.fd(), [&] { return raw_syscall(SYS_connect, blocking.fd(), call.words[1], call.words[2]); });
    if (result == 0) break;
    if (result != -EAGAIN) return result;
    if (const long error = blocking.wait(true, listener.link); error != 0) return error;
  }
  Description& accepted = make_accepted_end(client);
  add_pending(listener, accepted);
  accepted.socket->may_go_to_child = is_inherited(listener);
  if (accepted.socket->may_go_to_child) make_external(*client.link);
  order_release(call.task, client.written);
  notify(call.task, *listener.link);
  notify(call.task, *client.link);
  resume(call.task, call.code);
  return 0;
}

long connect_outside(const Call& call, Description& client) {
  make_external(*client.link);
  const long result = without_blocking(call.fd(), [&] { return call.pass_on(); });
  if (is_nonblocking(call.fd())) return result;
  // A Unix listener whose queue is full gives nothing to wait on.
  if (result == -EAGAIN) return call.pass_on();
  if (result != -EINPROGRESS) return result;
  BlockingCall blocking(call, Op::connect, call.fd(), client, POLLOUT);
  while (!blocking.may_try()) {
    if (const long error = blocking.wait(true); error != 0) return error == -EAGAIN ? -EINPROGRESS : error;
  }
  // Asking again gives the outcome, and lets a socket that was refused try anew.
  const long outcome = raw_syscall(SYS_connect, blocking.fd(), call.words[1], call.words[2]);
  return outcome == -EISCONN ? 0 : outcome;
}

long bind_outside(const Call& call) {
  const long result = call.pass_on();
  if (result != 0 && result != -EADDRINUSE) return result;
  const Address address = address_in(call);
  const int family = address.any.sa_family;
  if ((family == AF_INET || family == AF_INET6) && address.port() != 0) {
    note_shared_name(Message(Topic::port, address.port()));
  } else if (family == AF_UNIX && address.size > sizeof(sa_family_t)) {
    std::array<char, sizeof address.local.sun_path + 1> path{};
    std::memcpy(path.data(), address.local.sun_path, sizeof address.local.sun_path);
    if (path[0] == '\0') {
      note_shared_name(Message(Topic::abstract_socket, &path[1]));
    } else {
      note_path_changed(AT_FDCWD, path.data(), true);
    }
  }
  return result;
}

long connect_for_datagrams(const Call& call, Description& sender, const Address& address) {
  const long result = call.pass_on();
  if (result != 0) return result;
  use_socket_names(call.task, Access::read);
  sender.socket->destination = address.any.sa_family == AF_UNIX ? find_unix_listener(address) : nullptr;
  if (sender.socket->destination == nullptr) make_external(*sender.link);
  return 0;
}

long accept_in_kernel(const Call& call, Description& listener) {
  Socket& server = *listener.socket;
  const int flags = call.number == SYS_accept4 ? call.get<int>(3) : 0;
  BlockingCall blocking(call, Op::accept, call.fd(), listener, POLLIN);
  const auto attempt = [&]() -> long {
    const long result = raw_syscall(SYS_accept4, blocking.fd(), call.words[1], call.words[2], flags);
    // A Unix listener that was shut down says so only to a call that would block.
    const bool is_shut = result == -EAGAIN && (ready_events(blocking.fd(), POLLRDHUP) & POLLRDHUP) != 0;
    return is_shut ? -ESHUTDOWN : result;
  };
  long result = 0;
  while ((result = blocking.may_try() ? without_blocking(blocking.fd(), attempt) : -EAGAIN) == -EAGAIN) {
    if (const long error = blocking.wait(true); error != 0) return error;
  }
  if (result == -ESHUTDOWN) return is_nonblocking(blocking.fd()) ? -EAGAIN : -EINVAL;
  if (result < 0) return result;
  const int fd = static_cast<int>(result);
  if (server.first_pending != nullptr && comes_from_task(fd)) {
    install_accepted_end(call.task, fd, take_pending(server));
  } else {
    uninstall(fd);
  }
  notify(call.task, *listener.link);
  return fd;
}

void close_socket(Task& task, Description& description) {
  Socket& socket = *description.socket;
  if (socket.tcp != nullptr) return close_tcp(task, description);
  if (socket.udp != nullptr) return close_udp(task, description);
  while (socket.first_pending != nullptr) notify(task, *take_pending(socket).link);
  if (remove_server(description)) use_socket_names(task, Access::write);
  if (socket.takes_datagrams) wake_all_watchers();  // Senders may be waiting for room.
}

Description& adopt_socket(int fd) {
  Description& description = *find_description(fd);
  description.socket = &make_for_run<Socket>();
  description.on_close = close_socket;
  return description;
}

}  // namespace

long make_socket(const Call& call) {
  const long fd = adopt(call, call.pass_on(), FileKind::socket, "socket");
  if (fd < 0) return fd;
  Description& description = adopt_socket(static_cast<int>(fd));
  const int family = call.get<int>(0);
  const int type = call.get<int>(1) & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
  const int protocol = call.get<int>(2);
  const bool may_model =
      (family == AF_INET || family == AF_INET6) && worker.can_trap && !wants_real_sockets();
  if (may_model && type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP)) {
    model_as_tcp(description, family);
  } else if (may_model && type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP) &&
             varies(Variation::udp)) {
    adopt_udp_socket(static_cast<int>(fd), description, family);
  } else if (family == AF_UNIX && !wants_real_sockets()) {
    description.socket->family = family;
    // Taking a datagram makes room for every sender.
    description.link->has_many_peers = description.socket->takes_datagrams = type == SOCK_DGRAM;
  } else {
    description.link->external = true;
  }
  return fd;
}

long make_socket_pair(const Call& call) {
  const long result = call.pass_on();
  if (result != 0) return result;
  const int* fds = call.get<int*>(3);
  adopt_pair(call, fds, FileKind::socket, "socket pair");
  for (const int fd : {fds[0], fds[1]}) adopt_socket(fd);
  return 0;
}

long bind_socket(const Call& call) {
  Description* description = step_on_socket(call, Op::control);
  if (description != nullptr && is_udp(*description)) {
    if (const std::optional<long> result = bind_udp(call.task, *description, address_in(call)))
      return *result;
  }
  if (description == nullptr || description->socket->family == AF_UNSPEC) return bind_outside(call);
  use_socket_names(call.task, Access::write);
  Socket& socket = *description->socket;
  if (socket.carrier != Carrier::kernel) {
    if (const std::optional<long> result = bind_tcp(*description, address_in(call))) return *result;
  }
  if (const long error = bind_outside(call); error != 0) return error;
  if (socket.family != AF_UNIX) {
    leave_tcp_to_kernel(*description);
    return 0;
  }
  use_file_names(call.task, Access::write);
  socket.name.size = sizeof socket.name.local;
  raw_syscall(SYS_getsockname, call.fd(), &socket.name.any, &socket.name.size);
  socket.inode = inode_at(socket.name);
  add_server(*description);
  if (socket.takes_datagrams) expect_clients();
  return 0;
}

long listen_on_socket(const Call& call) {
  Description* description = step_on_socket(call, Op::control);
  if (description == nullptr) return call.pass_on();
  use_socket_names(call.task, Access::write);
  Socket& socket = *description->socket;
  const long result = socket.carrier != Carrier::kernel ? listen_on_tcp(*description) : call.pass_on();
  if (result == 0 && !std::exchange(socket.listening, true) && socket.family == AF_UNIX) expect_clients();
  if (has_children_since(0) && open_gateways()) other_processes().watch();
  notify(call.task, *description->link);
  resume(call.task, call.code);
  return result;
}

long connect_socket(const Call& call) {
  Description* client = step_on_socket(call, Op::connect);
  if (client == nullptr) return call.pass_on();
  Socket& socket = *client->socket;
  const Address address = address_in(call);
  if (socket.tcp != nullptr) {
    if (const std::optional<long> result = connect_tcp(call, *client, address)) return *result;
    if (socket.carrier == Carrier::model) leave_tcp_to_kernel(*client);
    return connect_outside(call, *client);
  }
  if (const std::optional<long> result = connect_udp(call.task, *client, address)) return *result;
  if (client->link->two_ended || socket.listening) return call.pass_on();
  if (socket.family == AF_UNIX) use_file_names(call.task, Access::read);
  if (socket.takes_datagrams) return connect_for_datagrams(call, *client, address);
  if (socket.family != AF_UNIX || address.any.sa_family != AF_UNIX) return connect_outside(call, *client);
  use_socket_names(call.task, Access::read);
  Description* listener = find_unix_listener(address);
  if (listener == nullptr || listener->socket->takes_datagrams) return connect_outside(call, *client);
  client->link->external = !worker.can_trap;
  return connect_inside(call, *client, *listener);
}

long accept_connection(const Call& call) {
  Description* listener = step_on_socket(call, Op::accept);
  if (listener != nullptr && listener->socket->carrier != Carrier::kernel) return accept_tcp(call, *listener);
  if (listener == nullptr || socket_option(call.fd(), SO_ACCEPTCONN) == 0) return call.pass_on();
  return accept_in_kernel(call, *listener);
}

long shut_down_socket(const Call& call) {
  Description* description = step_on_socket(call, Op::control);
  if (description == nullptr) return call.pass_on();
  const Socket& socket = *description->socket;
  if (socket.listening) use_socket_names(call.task, Access::write);
  long result = 0;
  if (UdpSocket* udp = modelled_udp(*description)) {
    result = udp->shut_down(call.get<int>(1));
  } else {
    result = socket.carrier != Carrier::kernel ? shut_down_tcp(call, *description) : call.pass_on();
  }
  order_release(call.task, description->written);
  notify(call.task, *description->link);
  resume(call.task, call.code);
  return result;
}

long name_socket(const Call& call) {
  const Description* description = find_description(call.fd());
  if (UdpSocket* udp = description != nullptr ? modelled_udp(*description) : nullptr)
    return name_udp(call, *udp);
  const Socket* socket = description != nullptr ? description->socket : nullptr;
  return socket != nullptr && socket->carrier != Carrier::kernel ? name_tcp(call, *socket) : call.pass_on();
}

Description* find_destination(Task& task, Description& sender, const msghdr& message) {
  use_socket_names(task, Access::read);
  const Address address = Address::at(message.msg_name, message.msg_namelen);
  if (address.size != 0) use_file_names(task, Access::read);
  Description* found = address.size != 0 ? find_unix_listener(address) : sender.socket->destination;
  if (found == nullptr) {
    // Sending to a path that has yet to be bound fails, and reaches nothing.
    const bool is_abstract = address.size != 0 && address.local.sun_path[0] == '\0';
    if (is_abstract || inode_at(address) != 0) make_external(*sender.link);
    return nullptr;
  }
  record_also(task, *found->link, Access::write);
  note_client(*found->socket);
  return found;
}

}  // namespace reweave::engine
