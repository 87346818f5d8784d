#include "engine/kernel/net/sockets.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "engine/core/log.h"
#include "engine/core/objects.h"
#include "engine/core/observer.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/kernel/host/shared_names.h"
#include "engine/kernel/net/backlog.h"
#include "engine/kernel/net/gateway.h"
#include "engine/kernel/net/loopback.h"

namespace reweave::engine {

struct BoundSockets {
  Description* first_bound = nullptr;
  std::uint32_t unvisited_listeners = 0;
};

namespace {

BoundSockets& bound_names() { return *this_run().bound_names; }

/// Null unless the call's descriptor is a socket.
Description* step_on_socket(const Call& call, Op op) {
  Description* description = step_on(call, op, call.fd());
  return description != nullptr && description->socket != nullptr ? description : nullptr;
}

/// Empty if there is none that fits.
Address address_at(const void* bytes, socklen_t size) {
  Address address;
  if (bytes == nullptr || size > sizeof address.local) return address;
  std::memcpy(&address.local, bytes, size);
  address.size = size;
  return address;
}

/// The address in a call's second and third arguments.
Address address_in(const Call& call) { return address_at(call.get<const void*>(1), call.get<socklen_t>(2)); }

/// 0 for an abstract name, or if nothing is there.
std::uint64_t inode_at(const Address& address) {
  std::array<char, sizeof address.local.sun_path + 1> path{};
  std::memcpy(path.data(), address.local.sun_path, sizeof address.local.sun_path);
  struct stat status{};
  return raw_syscall(SYS_stat, path.data(), &status) == 0 ? fold(status.st_dev, status.st_ino) : 0;
}

Description* find_unix_listener(const Address& address) {
  const std::uint64_t inode = inode_at(address);
  for (Description* bound = bound_names().first_bound; bound != nullptr; bound = bound->socket->next_bound) {
    const Socket& socket = *bound->socket;
    if (socket.family != AF_UNIX || !is_open_to_all(socket) || socket.inode != inode) continue;
    if (inode != 0) return bound;
    if (socket.name.size == address.size &&
        std::memcmp(&socket.name.local, &address.local, address.size) == 0)
      return bound;
  }
  return nullptr;
}

/// Which names are taken is state that all sockets share.
struct SocketNames : Object {
  static constexpr ObjectKind kKind = ObjectKind::other;
};

Object& socket_names() { return object_at<SocketNames>(nullptr); }

void note_visit(Socket& server) {
  if (!std::exchange(server.has_had_clients, true)) --bound_names().unvisited_listeners;
}

/// Whether a running child has a copy of it.
bool is_inherited(const Description& description) {
  return has_children_since(description.link->children_before);
}

long connect_inside(const Call& call, Description& client, Description& listener, const Address& address) {
  Socket& server = *listener.socket;
  BlockingCall blocking(call, Op::connect, call.fd(), client, POLLOUT);
  if (server.stands_in_for_tcp) {
    if (const long error = prepare_loopback_client(client, address); error != 0) return error;
  }
  const Address& target = server.stands_in_for_tcp ? server.kernel_name : address;
  for (;;) {
    record_also(call.task, *listener.link, Access::write);
    const long result = without_blocking(
        blocking.fd(), [&] { return raw_syscall(SYS_connect, blocking.fd(), &target.any, target.size); });
    if (result == 0) break;
    if (result != -EAGAIN) return result;
    if (const long error = blocking.wait(true, listener.link); error != 0) return error;
  }
  client.link->two_ended = true;
  Description& accepted = make_description(FileKind::socket, *client.link);
  accepted.socket = &make_for_run<Socket>();
  if (server.stands_in_for_tcp) join_loopback_ends(client, accepted, listener, address);
  add_pending(listener, accepted);
  accepted.socket->may_go_to_child = is_inherited(listener);
  if (accepted.socket->may_go_to_child) make_external(*client.link);
  order_release(call.task, client.written);
  notify(call.task, *listener.link);
  notify(call.task, *client.link);
  const bool in_progress = server.stands_in_for_tcp && is_nonblocking(blocking.fd());
  resume(call.task, call.code);
  return in_progress ? -EINPROGRESS : 0;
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
  if ((family == AF_INET || family == AF_INET6) && address.v4.sin_port != 0) {
    note_shared_name(Message(Topic::port, ntohs(address.v4.sin_port)));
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
  record_also(call.task, socket_names(), Access::read);
  sender.socket->destination = address.any.sa_family == AF_UNIX ? find_unix_listener(address) : nullptr;
  if (sender.socket->destination == nullptr) make_external(*sender.link);
  return 0;
}

bool comes_from_this_process(int fd) {
  ucred peer{};
  socklen_t size = sizeof peer;
  raw_syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid == raw_syscall(SYS_getpid);
}

Description& take_pending(Socket& server) {
  Description& accepted = *std::exchange(server.first_pending, server.first_pending->socket->next_pending);
  if (server.first_pending == nullptr) server.last_pending = nullptr;
  return accepted;
}

}  // namespace

void Address::copy_to(void* out, socklen_t* room) const {
  if (out == nullptr) return;
  std::memcpy(out, &local, std::min(size, *room));
  *room = size;
}

Socket& make_inherited_socket() { return make_for_run<Socket>(); }

bool is_open_to_all(const Socket& socket) {
  return socket.listening || (socket.takes_datagrams && socket.name.size != 0);
}

Description*& bound_sockets() { return bound_names().first_bound; }

long make_socket(const Call& call) {
  const long fd = adopt(call, call.pass_on(), FileKind::socket, "socket");
  if (fd < 0) return fd;
  Description& description = *find_description(static_cast<int>(fd));
  description.socket = &make_for_run<Socket>();
  const int family = call.get<int>(0);
  const int type = call.get<int>(1) & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
  const bool tcp = (family == AF_INET || family == AF_INET6) && type == SOCK_STREAM &&
                   (call.get<int>(2) == 0 || call.get<int>(2) == IPPROTO_TCP);
  if ((tcp || family == AF_UNIX) && !wants_real_sockets()) {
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
  for (const int fd : {fds[0], fds[1]}) find_description(fd)->socket = &make_for_run<Socket>();
  return 0;
}

long bind_socket(const Call& call) {
  Description* description = step_on_socket(call, Op::control);
  if (description == nullptr || description->socket->family == AF_UNSPEC) return bind_outside(call);
  record_also(call.task, socket_names(), Access::write);
  Socket& socket = *description->socket;
  const Address address = address_in(call);
  if (socket.family != AF_UNIX && !description->link->external && is_loopback(address, socket.family))
    return bind_loopback(*description, address);
  if (const long error = bind_outside(call); error != 0) return error;
  if (socket.family != AF_UNIX) {
    make_external(*description->link);
    return 0;
  }
  socket.name.size = sizeof socket.name.local;
  raw_syscall(SYS_getsockname, call.fd(), &socket.name.any, &socket.name.size);
  socket.inode = inode_at(socket.name);
  socket.next_bound = std::exchange(bound_names().first_bound, description);
  if (socket.takes_datagrams) ++bound_names().unvisited_listeners;
  return 0;
}

long listen_on_socket(const Call& call) {
  Description* description = step_on_socket(call, Op::control);
  if (description == nullptr) return call.pass_on();
  record_also(call.task, socket_names(), Access::write);
  Socket& socket = *description->socket;
  const bool tcp = (socket.family == AF_INET || socket.family == AF_INET6) && !description->link->external;
  const long result = tcp ? listen_on_loopback(*description) : call.pass_on();
  const bool is_private = socket.family != AF_UNSPEC && (tcp || socket.family == AF_UNIX);
  if (result == 0 && !std::exchange(socket.listening, true) && is_private)
    ++bound_names().unvisited_listeners;
  if (has_children_since(0) && open_gateways()) other_processes().watch();
  notify(call.task, *description->link);
  resume(call.task, call.code);
  return result;
}

long connect_socket(const Call& call) {
  Description* client = step_on_socket(call, Op::connect);
  if (client == nullptr) return call.pass_on();
  Socket& socket = *client->socket;
  if (socket.error != 0) return -std::exchange(socket.error, 0);
  if (client->link->two_ended || socket.listening)
    return socket.stands_in_for_tcp ? -EISCONN : call.pass_on();
  const Address address = address_in(call);
  if (socket.takes_datagrams) return connect_for_datagrams(call, *client, address);
  if (socket.family == AF_UNSPEC || address.any.sa_family != socket.family)
    return connect_outside(call, *client);

  record_also(call.task, socket_names(), Access::read);
  Description* listener =
      socket.family == AF_UNIX ? find_unix_listener(address) : find_loopback_listener(address);
  if (listener != nullptr && !listener->socket->takes_datagrams) {
    client->link->external = !worker.can_trap;
    return connect_inside(call, *client, *listener, address);
  }
  if (socket.family != AF_UNIX && is_private_port(address)) {
    if (!has_children_since(0)) return refuse_connection(call, *client);
    // Tests find a free port by binding one, and then have a child serve it.
    note_shared_name(Message(Topic::port, ntohs(address.v4.sin_port)));
  }
  if (socket.stands_in_for_tcp) make_real_again(*client);
  return connect_outside(call, *client);
}

long accept_connection(const Call& call) {
  Description* listener = step_on_socket(call, Op::accept);
  if (listener == nullptr || socket_option(call.fd(), SO_ACCEPTCONN) == 0) {
    return listener != nullptr && listener->socket->stands_in_for_tcp ? -EINVAL : call.pass_on();
  }
  Socket& server = *listener->socket;
  const int flags = call.number == SYS_accept4 ? call.get<int>(3) : 0;
  BlockingCall blocking(call, Op::accept, call.fd(), *listener, POLLIN);
  const auto attempt = [&]() -> long {
    if (server.has_stopped_listening) return -EINVAL;
    return server.stands_in_for_tcp
               ? raw_syscall(SYS_accept4, blocking.fd(), nullptr, nullptr, flags)
               : raw_syscall(SYS_accept4, blocking.fd(), call.words[1], call.words[2], flags);
  };
  long result = 0;
  while ((result = blocking.may_try() ? without_blocking(blocking.fd(), attempt) : -EAGAIN) == -EAGAIN) {
    if (const long error = blocking.wait(true); error != 0) return error;
  }
  if (result < 0) return result;
  const int fd = static_cast<int>(result);
  if (server.first_pending != nullptr && comes_from_this_process(fd)) {
    Description& accepted = take_pending(server);
    if (accepted.socket->outside_fd >= 0) {
      hand_over(*accepted.socket, fd, call.get<void*>(1), call.get<socklen_t*>(2));
      notify(call.task, *listener->link);
      return fd;
    }
    if (accepted.socket->may_go_to_child) accepted.link->external = false;
    install(fd, accepted);
    record_also(call.task, *accepted.link, Access::write);
    order_acquire(call.task, accepted.peer()->written);
  } else {
    uninstall(fd);
    if (server.stands_in_for_tcp) adopt_outside_connection(*describe(fd), *listener);
  }
  if (server.stands_in_for_tcp) {
    Description& accepted = *find_description(fd);
    apply_options(accepted);
    accepted.socket->peer_name.copy_to(call.get<void*>(1), call.get<socklen_t*>(2));
  }
  notify(call.task, *listener->link);
  return fd;
}

long shut_down_socket(const Call& call) {
  Description* description = step_on_socket(call, Op::control);
  if (description == nullptr) return call.pass_on();
  Socket& socket = *description->socket;
  const int how = call.get<int>(1);
  long result = 0;
  if (socket.listening) {
    // This is how programs stop a task that is in accept.
    socket.has_stopped_listening |= how != SHUT_WR;
    if (how != SHUT_WR) result = raw_syscall(SYS_shutdown, call.fd(), SHUT_RDWR);
    if (how != SHUT_WR) close_gateway(socket);
    record_also(call.task, socket_names(), Access::write);
  } else if (has_backlog(*description) && (how == SHUT_WR || how == SHUT_RDWR)) {
    if (how == SHUT_RDWR) raw_syscall(SYS_shutdown, call.fd(), SHUT_RD);
  } else if (socket.stands_in_for_tcp && socket.peer_name.size == 0) {
    result = -ENOTCONN;
  } else {
    result = call.pass_on();
  }
  if (result == 0 && how != SHUT_RD) socket.has_shut_writing = true;
  order_release(call.task, description->written);
  notify(call.task, *description->link);
  resume(call.task, call.code);
  return result;
}

void add_pending(Description& listener, Description& accepted) {
  Socket& server = *listener.socket;
  (server.last_pending != nullptr ? server.last_pending->socket->next_pending : server.first_pending) =
      &accepted;
  server.last_pending = &accepted;
  note_visit(server);
}

Description* find_destination(Task& task, Description& sender, const msghdr& message) {
  record_also(task, socket_names(), Access::read);
  const Address address = address_at(message.msg_name, message.msg_namelen);
  Description* found = address.size != 0 ? find_unix_listener(address) : sender.socket->destination;
  if (found == nullptr) {
    // Sending to a path that has yet to be bound fails, and reaches nothing.
    const bool is_abstract = address.size != 0 && address.local.sun_path[0] == '\0';
    if (is_abstract || inode_at(address) != 0) make_external(*sender.link);
    return nullptr;
  }
  record_also(task, *found->link, Access::write);
  note_visit(*found->socket);
  return found;
}

long name_socket(const Call& call) {
  const Description* description = find_description(call.fd());
  if (description == nullptr || description->socket == nullptr) return call.pass_on();
  const Socket& socket = *description->socket;
  const Address& name = call.number == SYS_getsockname ? socket.name : socket.peer_name;
  if (socket.family == AF_UNIX || (name.size == 0 && !socket.stands_in_for_tcp)) return call.pass_on();
  if (name.size == 0) return -ENOTCONN;
  name.copy_to(call.get<void*>(1), call.get<socklen_t*>(2));
  return 0;
}

void close_socket(Task& task, Description& description) {
  Socket& socket = *description.socket;
  close_gateway(socket);
  // A child may go on accepting, and tasks can reach it only by this entry.
  if (socket.listening && socket.stands_in_for_tcp && is_inherited(description)) return;
  while (socket.first_pending != nullptr) {
    Description& unaccepted = take_pending(socket);
    if (unaccepted.socket->outside_fd >= 0) {
      raw_syscall(SYS_close, unaccepted.socket->outside_fd);
      continue;
    }
    unaccepted.socket->closed = true;
    stop_lingering(*unaccepted.peer());
    notify(task, *unaccepted.link);
  }
  for (Description** place = &bound_names().first_bound; *place != nullptr;
       place = &(*place)->socket->next_bound) {
    if (*place != &description) continue;
    *place = socket.next_bound;
    record_also(task, socket_names(), Access::write);
    break;
  }
  if (socket.takes_datagrams) wake_all_watchers();  // Senders may be waiting for room.
  // What the peer has yet to send can go nowhere now.
  if (Description* peer = description.peer()) flush_backlog(*peer);
}

int socket_option(int fd, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  raw_syscall(SYS_getsockopt, fd, SOL_SOCKET, name, &value, &size);
  return value;
}

/// The listener may have been meant for another program, which could not reach it.
void explain_private_listeners() {
  const Ending ending = lane().outcome.ending;
  if (ending != Ending::deadlock || bound_names().unvisited_listeners == 0) return;
  add_note(NoteKind::remark, Topic::private_listener);
}

}  // namespace reweave::engine
