#include "engine/kernel/net/loopback.h"

#include <arpa/inet.h>
#include <fcntl.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "engine/core/log.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/epoll.h"
#include "engine/kernel/fd/waiting.h"
#include "engine/kernel/host/other_processes.h"

namespace reweave::engine {

struct SocketOption {
  SocketOption* next;
  int level;
  int name;
  socklen_t size;
  std::array<char, 64> value;
};

namespace {

constexpr std::uint16_t kFirstPort = 32768;
constexpr std::uint16_t kLastPort = 65535;

// A port that is picked may become a real one, for a child. So the first choices lie above those that Linux
// picks by default, and differ between campaigns.
constexpr std::uint16_t kLowestFirstChoice = 61001;
constexpr std::uint16_t kFirstChoices = 4000;

}  // namespace

struct Ports {
  std::uint16_t next_port = kLowestFirstChoice + settings().data_seed % kFirstChoices;
  Map<bool> ports_used;
};

namespace {

Ports& ports() { return *this_run().ports; }

/// The port is at the same place in both families.
std::uint16_t port_of(const Address& address) { return ntohs(address.v4.sin_port); }

socklen_t size_for(int family) { return family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6); }

/// In the IPv6 form, to which IPv4 addresses are mapped.
in6_addr host_of(const Address& address) {
  if (address.any.sa_family == AF_INET6) return address.v6.sin6_addr;
  in6_addr host{};
  host.s6_addr32[2] = htonl(0xffff);
  host.s6_addr32[3] = address.v4.sin_addr.s_addr;
  return host;
}

bool is_v4(const in6_addr& host) { return IN6_IS_ADDR_V4MAPPED(&host); }
bool is_wildcard(const in6_addr& host) {
  return is_v4(host) ? host.s6_addr32[3] == 0 : IN6_IS_ADDR_UNSPECIFIED(&host);
}

/// Where a connection to `host` goes, and comes from.
in6_addr resolved(in6_addr host) {
  if (!is_wildcard(host)) return host;
  host.s6_addr32[3] = htonl(is_v4(host) ? INADDR_LOOPBACK : 1);
  return host;
}

Address make_address(int family, const in6_addr& host, std::uint16_t port) {
  Address address;
  if (family == AF_INET) {
    address.v4 = {AF_INET, htons(port), {host.s6_addr32[3]}};
  } else {
    address.v6 = {AF_INET6, htons(port), 0, host, 0};
  }
  address.size = size_for(family);
  return address;
}

const SocketOption* find_option(const Socket& socket, int level, int name) {
  const SocketOption* option = socket.options;
  while (option != nullptr && (option->level != level || option->name != name)) option = option->next;
  return option;
}

bool has_flag(const Socket& socket, int level, int name) {
  const SocketOption* option = find_option(socket, level, name);
  return option != nullptr && option->value != decltype(option->value){};
}

/// Whether a socket's name takes in `host`.
bool covers(const Socket& socket, const in6_addr& host) {
  const in6_addr own = host_of(socket.name);
  if (!is_wildcard(own)) return IN6_ARE_ADDR_EQUAL(&own, &host);
  return is_v4(own) == is_v4(host) || (!is_v4(own) && !has_flag(socket, IPPROTO_IPV6, IPV6_V6ONLY));
}

template <class Condition>
Description* find_bound(std::uint16_t port, Condition condition) {
  for (Description* bound = bound_sockets(); bound != nullptr; bound = bound->socket->next_bound) {
    const Socket& socket = *bound->socket;
    if (socket.family != AF_UNIX && port_of(socket.name) == port && condition(socket)) return bound;
  }
  return nullptr;
}

/// `listens` is whether `socket` is about to.
bool is_in_use(const Socket& socket, bool listens) {
  return find_bound(port_of(socket.name), [&](const Socket& other) {
           const auto both = [&](int name) {
             return has_flag(socket, SOL_SOCKET, name) && has_flag(other, SOL_SOCKET, name);
           };
           const bool overlap = covers(socket, host_of(other.name)) || covers(other, host_of(socket.name));
           if (&other == &socket || other.closed || !overlap || both(SO_REUSEPORT)) return false;
           return other.listening || (!listens && !both(SO_REUSEADDR));
         }) != nullptr;
}

std::uint16_t free_port() {
  for (int tries = kFirstPort; tries <= kLastPort; ++tries) {
    const std::uint16_t port =
        std::exchange(ports().next_port, ports().next_port == kLastPort ? kFirstPort : ports().next_port + 1);
    if (find_bound(port, [](const Socket&) { return true; }) == nullptr) return port;
  }
  return 0;
}

long replace_socket(Description& description, long fresh, bool stands_in) {
  if (fresh < 0) return fresh;
  std::uint32_t left = description.descriptors;
  for (int fd = left == 1 ? description.fd : 0; left > 0 && fd <= highest_descriptor(); ++fd) {
    if (find_description(fd) != &description) continue;
    move_onto(static_cast<int>(fresh), fd);
    install(fd, description);
    --left;
  }
  raw_syscall(SYS_close, fresh);
  description.socket->stands_in_for_tcp = stands_in;
  apply_options(description);
  rejoin_epoll_sets(description);
  return 0;
}

long make_unix_socket() { return raw_syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0); }

/// Makes the call on a real TCP socket, which knows the options' rules and defaults.
long ask_real_socket(const Call& call, const Socket& socket) {
  CallWords words = call.words;
  words[0] = raw_syscall(SYS_socket, socket.family, SOCK_STREAM, 0);
  if (words[0] < 0) return words[0];
  const long result = pass_to_kernel(call.number, words);
  raw_syscall(SYS_close, words[0]);
  return result;
}

/// The options that a Unix socket honours as TCP would.
bool is_passed_on(int level, int name) {
  return level == SOL_SOCKET && (name == SO_RCVTIMEO || name == SO_SNDTIMEO);
}

Socket* tcp_socket(int fd) {
  const Description* description = find_description(fd);
  Socket* socket = description != nullptr ? description->socket : nullptr;
  return socket != nullptr && (socket->family == AF_INET || socket->family == AF_INET6) ? socket : nullptr;
}

}  // namespace

bool wants_real_sockets() {
  const char* value = std::getenv("REWEAVE_REAL_SOCKETS");
  return value != nullptr && *value != '\0' && *value != '0';
}

bool is_loopback(const Address& address, int family) {
  if (address.any.sa_family != family || address.size < size_for(family)) return false;
  const in6_addr host = resolved(host_of(address));
  return is_v4(host) ? host.s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&host);
}

bool is_private_port(const Address& address) {
  return is_loopback(address, address.any.sa_family) && ports().ports_used.find(port_of(address)) != nullptr;
}

Address on_loopback(const Socket& listener, int family) {
  const in6_addr own = host_of(listener.name);
  const in6_addr host = resolved(is_wildcard(own) ? host_of(make_address(family, {}, 0)) : own);
  if (is_v4(host) != (family == AF_INET) || !covers(listener, host)) return {};
  return make_address(family, host, port_of(listener.name));
}

long bind_loopback(Description& description, const Address& address) {
  Socket& socket = *description.socket;
  if (socket.name.size != 0) return -EINVAL;
  const std::uint16_t port = port_of(address) != 0 ? port_of(address) : free_port();
  socket.name = make_address(socket.family, host_of(address), port);
  if (port == 0 || is_in_use(socket, false)) {
    socket.name = {};
    return -EADDRINUSE;
  }
  ports().ports_used[port] = true;
  socket.next_bound = std::exchange(bound_sockets(), &description);
  return 0;
}

long listen_on_loopback(Description& description) {
  Socket& socket = *description.socket;
  if (socket.listening && !socket.has_stopped_listening) return 0;
  if (socket.peer_name.size != 0) return -EINVAL;
  if (socket.name.size == 0) {
    if (const long error = bind_loopback(description, make_address(socket.family, {}, 0)); error != 0)
      return error;
  }
  if (is_in_use(socket, true)) return -EADDRINUSE;
  const long fresh = make_unix_socket();
  // Binding to no name makes the kernel choose an abstract one. TCP's clients retry when the queue is full,
  // so the queue is as long as it can be.
  const sa_family_t no_name = AF_UNIX;
  raw_syscall(SYS_bind, fresh, &no_name, sizeof no_name);
  raw_syscall(SYS_listen, fresh, INT_MAX);
  socket.kernel_name.size = sizeof socket.kernel_name.local;
  raw_syscall(SYS_getsockname, fresh, &socket.kernel_name.any, &socket.kernel_name.size);
  socket.has_stopped_listening = false;
  return replace_socket(description, fresh, true);
}

Description* find_loopback_listener(const Address& address) {
  if (!is_loopback(address, address.any.sa_family)) return nullptr;
  return find_bound(port_of(address), [&](const Socket& socket) {
    return socket.listening && !socket.has_stopped_listening && (!socket.closed || has_children_since(0)) &&
           covers(socket, resolved(host_of(address)));
  });
}

long prepare_loopback_client(Description& client, const Address& target) {
  Socket& socket = *client.socket;
  const bool has_host = socket.name.size != 0 && !is_wildcard(host_of(socket.name));
  socket.name = make_address(socket.family, resolved(host_of(has_host ? socket.name : target)),
                             socket.name.size != 0 ? port_of(socket.name) : free_port());
  return replace_socket(client, make_unix_socket(), true);
}

void join_loopback_ends(Description& client, Description& accepted, const Description& listener,
                        const Address& target) {
  Socket& near = *client.socket;
  Socket& far = *accepted.socket;
  adopt_outside_connection(accepted, listener);
  near.peer_name = make_address(near.family, resolved(host_of(target)), port_of(target));
  far.name = make_address(far.family, host_of(near.peer_name), port_of(target));
  far.peer_name = make_address(far.family, host_of(near.name), port_of(near.name));
}

void adopt_outside_connection(Description& accepted, const Description& listener) {
  Socket& socket = *accepted.socket;
  const Socket& server = *listener.socket;
  socket.family = server.family;
  socket.stands_in_for_tcp = true;
  socket.options = server.options;
  socket.name = make_address(server.family, resolved(host_of(server.name)), port_of(server.name));
  socket.peer_name = make_address(server.family, host_of(socket.name), kFirstPort);
}

long refuse_connection(const Call& call, Description& client) {
  if (!is_nonblocking(call.fd())) return -ECONNREFUSED;
  // One end of a pair whose other end is closed is ready for everything, like a socket that was refused.
  std::array<int, 2> ends{};
  if (const long error = raw_syscall(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, ends.data()); error != 0)
    return error;
  raw_syscall(SYS_close, ends[1]);
  replace_socket(client, ends[0], true);
  client.socket->error = ECONNREFUSED;
  client.socket->has_written_to_closed_peer = true;
  notify(call.task, *client.link);
  return -EINPROGRESS;
}

void make_real_again(Description& description) {
  replace_socket(description, raw_syscall(SYS_socket, description.socket->family, SOCK_STREAM, 0), false);
}

bool connect_from_child(int fd, const sockaddr* address, socklen_t size, long& result) {
  Address target;
  if (bound_sockets() == nullptr || address == nullptr || size > sizeof target.v6) return false;
  std::memcpy(&target.v6, address, size);
  target.size = size;
  if (target.any.sa_family != AF_INET && target.any.sa_family != AF_INET6) return false;
  const Description* listener = find_loopback_listener(target);
  if (listener == nullptr || socket_option(fd, SO_TYPE) != SOCK_STREAM) return false;
  const long fresh = make_unix_socket();
  const Address& name = listener->socket->kernel_name;
  result = raw_syscall(SYS_connect, fresh, &name.any, name.size);
  if (result == 0) move_onto(static_cast<int>(fresh), fd);
  raw_syscall(SYS_close, fresh);
  return true;
}

bool resets_on_close(const Socket& socket) {
  linger setting{};
  if (const SocketOption* option = find_option(socket, SOL_SOCKET, SO_LINGER))
    std::memcpy(&setting, option->value.data(), sizeof setting);
  return setting.l_onoff != 0 && setting.l_linger == 0;
}

long set_socket_option(const Call& call) {
  Socket* socket = tcp_socket(call.fd());
  if (socket == nullptr) return call.pass_on();
  const int level = call.get<int>(1);
  const int name = call.get<int>(2);
  const bool own = !socket->stands_in_for_tcp || is_passed_on(level, name);
  const long result = own ? call.pass_on() : ask_real_socket(call, *socket);
  SocketOption option{socket->options, level, name, call.get<socklen_t>(4), {}};
  if (result != 0 || option.size > option.value.size()) return result;
  if (option.size != 0) std::memcpy(option.value.data(), call.get<const void*>(3), option.size);
  // Accepted sockets share their listener's list, so a new value goes in front of the old.
  const SocketOption* old = find_option(*socket, level, name);
  if (old == nullptr || old->value != option.value) socket->options = &make_for_run<SocketOption>(option);
  return 0;
}

long get_socket_option(const Call& call) {
  Socket* socket = tcp_socket(call.fd());
  const int level = call.get<int>(1);
  const int name = call.get<int>(2);
  if (socket == nullptr || !socket->stands_in_for_tcp || is_passed_on(level, name)) return call.pass_on();
  if (level == SOL_SOCKET && name == SO_ACCEPTCONN) return call.pass_on();
  if (level == SOL_SOCKET && name == SO_ERROR) {
    const long result = call.pass_on();
    if (result == 0 && socket->error != 0) *call.get<int*>(3) = std::exchange(socket->error, 0);
    return result;
  }
  const long real = raw_syscall(SYS_socket, socket->family, SOCK_STREAM, 0);
  if (const SocketOption* option = find_option(*socket, level, name))
    raw_syscall(SYS_setsockopt, real, level, name, option->value.data(), option->size);
  const long result = raw_syscall(SYS_getsockopt, real, level, name, call.words[3], call.words[4]);
  raw_syscall(SYS_close, real);
  return result;
}

void apply_options(const Description& description) {
  const Socket& socket = *description.socket;
  for (const SocketOption* option = socket.options; option != nullptr; option = option->next) {
    if (socket.stands_in_for_tcp && !is_passed_on(option->level, option->name)) continue;
    if (find_option(socket, option->level, option->name) != option) continue;
    raw_syscall(SYS_setsockopt, description.fd, option->level, option->name, option->value.data(),
                option->size);
  }
}

}  // namespace reweave::engine
