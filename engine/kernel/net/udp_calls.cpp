#include "engine/kernel/net/udp_calls.h"

#include <netinet/udp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "engine/core/log.h"
#include "engine/core/observer.h"
#include "engine/kernel/fd/epoll.h"
#include "engine/kernel/fd/ready_list.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/kernel/host/shared_names.h"
#include "engine/kernel/net/udp.h"

namespace reweave::engine {

struct DroppedDatagrams {
  std::uint64_t count = 0;
  std::uint16_t first_port = 0;
};

namespace {

// What fits in one IP packet, after the headers.
constexpr std::size_t kLargestV4Datagram = 65'507;
constexpr std::size_t kLargestV6Datagram = 65'527;

struct OptionName {
  int level;
  int name;

  bool operator==(const OptionName&) const = default;
};

/// The options that the model honours, or that make no difference on loopback.
constexpr auto kModelledUdpOptions = std::to_array<OptionName>({
    {SOL_SOCKET, SO_RCVBUF},
    {SOL_SOCKET, SO_RCVBUFFORCE},
    {SOL_SOCKET, SO_SNDBUF},
    {SOL_SOCKET, SO_SNDBUFFORCE},
    {SOL_SOCKET, SO_RCVTIMEO},
    {SOL_SOCKET, SO_SNDTIMEO},
    {SOL_SOCKET, SO_REUSEADDR},
    {SOL_SOCKET, SO_REUSEPORT},
    {SOL_SOCKET, SO_BROADCAST},
    {SOL_SOCKET, SO_KEEPALIVE},
    {SOL_SOCKET, SO_LINGER},
    {SOL_SOCKET, SO_PRIORITY},
    {SOL_SOCKET, SO_RCVLOWAT},
    {IPPROTO_IP, IP_TOS},
    {IPPROTO_IP, IP_TTL},
    {IPPROTO_IP, IP_MTU_DISCOVER},
    {IPPROTO_IP, IP_MULTICAST_LOOP},
    {IPPROTO_IP, IP_MULTICAST_TTL},
    {IPPROTO_IPV6, IPV6_V6ONLY},
    {IPPROTO_IPV6, IPV6_TCLASS},
    {IPPROTO_IPV6, IPV6_UNICAST_HOPS},
    {IPPROTO_IPV6, IPV6_MULTICAST_HOPS},
    {IPPROTO_IPV6, IPV6_MULTICAST_LOOP},
});

/// The kernel rounds and limits the values, and has its own defaults.
UdpSettings udp_settings_of(int fd, int family) {
  return {.receive_buffer = static_cast<std::size_t>(socket_option(fd, SO_RCVBUF)),
          .reuses_address = socket_option(fd, SO_REUSEADDR) != 0,
          .reuses_port = socket_option(fd, SO_REUSEPORT) != 0,
          .is_v6_only = family == AF_INET6 && socket_option(fd, IPV6_V6ONLY, IPPROTO_IPV6) != 0};
}

Address address_of(int family, const Endpoint& end) { return Address::of(family, end.host, end.port); }

bool is_loopback_broadcast(const in6_addr& host) {
  return is_v4(host) && host.s6_addr32[3] == htonl(0x7fff'ffff);
}

/// Where the socket's datagrams to `address` go. Nothing if that is no plain address on loopback: the kernel
/// then does the rest, or finds the right error.
std::optional<Endpoint> target_within_run(const UdpSocket& socket, const Address& address) {
  const int family = address.any.sa_family;
  if (!address.is_loopback(family) || address.port() == 0 || (family == AF_INET6 && socket.family == AF_INET))
    return std::nullopt;
  const in6_addr& own = socket.name().host;
  const bool is_same_version = is_v4(own) == is_v4(address.host());
  if (!is_same_version && (!is_wildcard(own) || is_v4(own) || socket.settings.is_v6_only))
    return std::nullopt;
  if (is_loopback_broadcast(address.host())) return std::nullopt;
  // Linux takes the wildcard of IPv4 for the sender's own address.
  const bool means_own = is_wildcard(address.host()) && !is_wildcard(own);
  return Endpoint{means_own ? own : resolved(address.host()), address.port()};
}

Address destination_of(const msghdr& message) { return Address::at(message.msg_name, message.msg_namelen); }

/// The run's sockets at a port must be real before a real socket can reach them, or be refused that port.
void leave_port_to_kernel(Task& task, const Address& address) {
  const int family = address.any.sa_family;
  if ((family != AF_INET && family != AF_INET6) || address.port() == 0) return;
  use_socket_names(task, Access::write);
  while (UdpSocket* socket = first_at_udp_port(address.port())) leave_udp_to_kernel(socket->description);
}

/// A run that has ended keeps its verdict.
void fail_to_leave(std::string_view what) {
  if (current_task() != nullptr) end_as_unmodelled(what);
}

/// Sends the datagrams in the queue again through the kernel, each from a socket that has its source's name.
void requeue_in_kernel(UdpSocket& socket) {
  for (; socket.has_datagram(); socket.drop_front()) {
    const UdpSocket::Datagram datagram = socket.front();
    const int family = is_v4(datagram.source.host) ? AF_INET : AF_INET6;
    const Address source = address_of(family, datagram.source);
    const Address target = address_of(family, socket.source_towards(datagram.source));
    const long fd = raw_syscall(SYS_socket, family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool is_sent = raw_syscall(SYS_bind, fd, &source.any, source.size) == 0 &&
                         raw_syscall(SYS_sendto, fd, datagram.bytes.data(), datagram.bytes.size(), 0,
                                     &target.any, target.size) >= 0;
    raw_syscall(SYS_close, fd);
    if (!is_sent) fail_to_leave("a UDP socket that another process may reach, while it had unread datagrams");
  }
}

void bind_in_kernel(int fd, UdpSocket& socket) {
  // Parallel runs pick the same ports, so one that nobody knows yet is better left to the kernel.
  const std::uint16_t port = socket.is_port_known ? socket.name().port : 0;
  if (port != 0) {
    note_shared_name(Message(Topic::port, port));
    note_real_udp_port(port);
  }
  const Address name = address_of(socket.family, {socket.name().host, port});
  if (raw_syscall(SYS_bind, fd, &name.any, name.size) != 0)
    fail_to_leave("a UDP socket that another process may reach, on a port that is not free");
}

void note_dropped_datagram(Task& task, const UdpSocket& receiver) {
  DroppedDatagrams& dropped = *this_run().dropped_datagrams;
  if (dropped.count++ == 0) dropped.first_port = receiver.name().port;
  record_result(task, ResultKind::dropped, 0);
}

}  // namespace

void adopt_udp_socket(int fd, Description& description, int family) {
  UdpSocket& socket = *(description.socket->udp = &make_for_run<UdpSocket>(description, family));
  description.socket->has_had_clients = true;  // Only one that the program binds waits for any.
  if (settings().has_peers || has_children_since(0)) {
    description.link->external = true;
    return;
  }
  socket.settings = udp_settings_of(fd, family);
  description.model = &socket;
}

void leave_udp_to_kernel(Description& description) {
  UdpSocket* socket = modelled_udp(description);
  if (socket == nullptr) return;
  const int fd = descriptor_of(description);
  if (fd < 0) fail_to_leave("a UDP socket that another process has, and that needs a real port");
  withdraw_from_epoll_sets(description);
  description.model = nullptr;
  socket->leave_port();
  if (socket->name().port != 0) bind_in_kernel(fd, *socket);
  requeue_in_kernel(*socket);
  if (socket->peer().port != 0) {
    const Address peer = address_of(socket->family, socket->peer());
    raw_syscall(SYS_connect, fd, &peer.any, peer.size);
  }
  if (socket->has_shut_reading()) raw_syscall(SYS_shutdown, fd, SHUT_RD);
  if (socket->has_shut_writing()) raw_syscall(SYS_shutdown, fd, SHUT_WR);
  note_client(*description.socket);
  rejoin_epoll_sets(description);
  make_external(*description.link);
}

void leave_all_udp_to_kernel() {
  // The receivers go first, while the names of their datagrams' sources are still free in the kernel.
  for (const bool takes_empty : {false, true}) {
    for (int fd = 0; fd <= highest_descriptor(); ++fd) {
      Description* description = find_description(fd);
      const UdpSocket* socket = description != nullptr ? modelled_udp(*description) : nullptr;
      if (socket != nullptr && (takes_empty || socket->has_datagram())) leave_udp_to_kernel(*description);
    }
  }
}

std::optional<long> bind_udp(Task& task, Description& description, const Address& address) {
  use_socket_names(task, Access::write);
  UdpSocket* socket = modelled_udp(description);
  if (socket != nullptr && socket->name().port != 0) return -EINVAL;
  const bool is_private = socket != nullptr && address.is_loopback(socket->family) &&
                          !is_loopback_broadcast(address.host()) &&
                          !(socket->settings.is_v6_only && is_v4(address.host()));
  if (!is_private) {
    leave_udp_to_kernel(description);
    leave_port_to_kernel(task, address);
    if (address.size >= sizeof(sockaddr_in) && address.port() != 0) note_real_udp_port(address.port());
    return std::nullopt;
  }
  const long result = socket->bind({address.host(), address.port()});
  if (result == 0 && std::exchange(description.socket->has_had_clients, false)) expect_clients();
  return result;
}

std::optional<long> connect_udp(Task& task, Description& description, const Address& address) {
  UdpSocket* socket = modelled_udp(description);
  if (socket == nullptr) return std::nullopt;
  use_socket_names(task, Access::write);
  if (address.size >= sizeof(sa_family_t) && address.any.sa_family == AF_UNSPEC) {
    socket->disconnect();
    return 0;
  }
  const std::optional<Endpoint> peer = target_within_run(*socket, address);
  if (!peer) {
    leave_udp_to_kernel(description);
    return std::nullopt;
  }
  if (const long error = socket->ensure_port(); error != 0) return error;
  socket->connect(*peer);
  return 0;
}

long name_udp(const Call& call, UdpSocket& socket) {
  const bool is_own = call.number == SYS_getsockname;
  record_also(call.task, *socket.description.link, Access::read);
  if (!is_own && socket.peer().port == 0) return -ENOTCONN;
  if (call.words[1] == 0 || call.words[2] == 0) return -EFAULT;
  socket.is_port_known |= is_own;
  address_of(socket.family, is_own ? socket.name() : socket.peer())
      .copy_to(call.get<void*>(1), call.get<socklen_t*>(2));
  return 0;
}

long set_udp_option(const Call& call, UdpSocket& socket) {
  const OptionName option{call.get<int>(1), call.get<int>(2)};
  if (option == OptionName{IPPROTO_IPV6, IPV6_V6ONLY} && socket.family == AF_INET6 && socket.name().port != 0)
    return -EINVAL;
  if (const long error = call.pass_on(); error != 0) return error;
  record_also(call.task, *socket.description.link, Access::write);
  socket.settings = udp_settings_of(call.fd(), socket.family);
  if (std::ranges::find(kModelledUdpOptions, option) == kModelledUdpOptions.end())
    leave_udp_to_kernel(socket.description);
  return 0;
}

long get_udp_option(const Call& call, UdpSocket& socket) {
  const OptionName option{call.get<int>(1), call.get<int>(2)};
  // Only a socket that is connected in the kernel has a route.
  if (option == OptionName{IPPROTO_IP, IP_MTU} || option == OptionName{IPPROTO_IPV6, IPV6_MTU})
    leave_udp_to_kernel(socket.description);
  const long result = call.pass_on();
  if (result != 0 || option != OptionName{SOL_SOCKET, SO_ERROR}) return result;
  const int error = socket.take_error();
  std::memcpy(call.get<void*>(3), &error, std::min<std::size_t>(*call.get<socklen_t*>(4), sizeof error));
  record_also(call.task, *socket.description.link, Access::write);
  if (error != 0) notify(call.task, *socket.description.link);
  return 0;
}

long query_udp(const Call& call, const UdpSocket& socket) {
  if (const long error = call.pass_on(); error != 0) return error;
  *call.get<int*>(2) = socket.has_datagram() ? static_cast<int>(socket.front().bytes.size()) : 0;
  return 0;
}

void route_datagram(Task& task, int fd, Description& sender, const msghdr& message, int flags) {
  Address address = destination_of(message);
  if (const UdpSocket* socket = modelled_udp(sender)) {
    if (address.size == 0 && socket->peer().port == 0) return;
    const std::optional<Endpoint> target =
        address.size != 0 ? target_within_run(*socket, address) : socket->peer();
    const bool is_plain = message.msg_controllen == 0 && (flags & MSG_MORE) == 0;
    if (target && is_plain && (has_udp_socket_at(*target) || !is_real_udp_port(target->port))) return;
    leave_udp_to_kernel(sender);
  }
  if (address.size == 0) {
    address.size = sizeof address.v6;
    raw_syscall(SYS_getpeername, fd, &address.any, &address.size);
  }
  leave_port_to_kernel(task, address);
}

long send_datagram(Task& task, UdpSocket& sender, const msghdr& message, std::size_t size, int flags) {
  use_socket_names(task, sender.name().port == 0 ? Access::write : Access::read);
  if (const long error = sender.ensure_port(); error != 0) return error;
  const Address address = destination_of(message);
  const Endpoint target = address.size != 0 ? *target_within_run(sender, address) : sender.peer();
  if ((flags & MSG_OOB) != 0 && (sender.family == AF_INET || is_v4(target.host))) return -EOPNOTSUPP;
  if (target.port == 0) return -EDESTADDRREQ;
  if (size > (is_v4(target.host) ? kLargestV4Datagram : kLargestV6Datagram)) return -EMSGSIZE;
  if (const int error = sender.take_error(); error != 0) return -error;
  if (sender.has_shut_writing()) return -EPIPE;

  sender.is_port_known = true;
  const Endpoint source = sender.source_towards(target);
  if (UdpSocket* receiver = find_udp_receiver(task, source, target)) {
    const long result = receiver->take_in(source, {message.msg_iov, message.msg_iovlen}, size);
    if (result == -EFAULT) return result;
    if (result == -ENOBUFS) note_dropped_datagram(task, *receiver);
    receiver->is_port_known = true;
    note_client(*receiver->description.socket);
    if (result >= 0) order_release(task, receiver->description.written);
    notify(task, *receiver->description.link);
  } else {
    sender.refuse(target);
  }
  // Linux frees the datagram's room in the send buffer at once, and says so.
  queue_in_epoll_sets(sender.description, POLLOUT | POLLWRNORM | POLLWRBAND);
  return static_cast<long>(size);
}

long receive_datagram(int fd, UdpSocket& receiver, msghdr& message, std::size_t size, int flags) {
  if ((flags & MSG_ERRQUEUE) != 0) return -EAGAIN;
  if (const int error = receiver.take_error(); error != 0) return -error;
  if (!receiver.has_datagram()) {
    // Only a call that would block learns that the socket is shut.
    if (!receiver.has_shut_reading() || (flags & MSG_DONTWAIT) != 0 || is_nonblocking(fd)) return -EAGAIN;
    message.msg_namelen = 0;
    message.msg_controllen = 0;
    message.msg_flags = 0;
    return 0;
  }
  const UdpSocket::Datagram datagram = receiver.front();
  const std::span<char> part = datagram.bytes.first(std::min(size, datagram.bytes.size()));
  const bool is_copied =
      part.empty() || copy_to_program(part, {message.msg_iov, message.msg_iovlen}) == std::ssize(part);
  if ((flags & MSG_PEEK) == 0) receiver.drop_front();
  if (!is_copied) return -EFAULT;
  address_of(receiver.family, datagram.source).copy_to(message.msg_name, &message.msg_namelen);
  message.msg_controllen = 0;
  message.msg_flags = part.size() < datagram.bytes.size() ? MSG_TRUNC : 0;
  return (flags & MSG_TRUNC) != 0 ? std::ssize(datagram.bytes) : std::ssize(part);
}

void close_udp(Task& task, Description& description) {
  UdpSocket* socket = modelled_udp(description);
  if (socket == nullptr) return;
  if (socket->name().port != 0) use_socket_names(task, Access::write);
  socket->leave_port();
  while (socket->has_datagram()) socket->drop_front();
}

void explain_dropped_datagrams() {
  if (const DroppedDatagrams* dropped = this_run().dropped_datagrams.if_made())
    add_note(NoteKind::remark, Message(Topic::datagrams_dropped, dropped->first_port, dropped->count));
}

}  // namespace reweave::engine
