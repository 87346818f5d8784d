#include "engine/kernel/net/ports.h"

#include <cerrno>
#include <chrono>

#include "engine/core/clock.h"
#include "engine/core/log.h"
#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/kernel/host/other_processes.h"
#include "engine/kernel/net/tcp.h"

namespace reweave::engine {

struct PortUse {
  PortUse* next;
  const TcpSocket* owner;
  in6_addr host;
  bool is_chosen;  ///< The program gave the port's number.
  VirtualTime time_wait_end{};

  [[nodiscard]] bool has_ended() const { return owner->port != this && time_wait_end <= now(); }
};

namespace {

constexpr std::uint16_t kFirstPort = 32768;
constexpr std::uint16_t kLastPort = 65535;

// A port that is picked may become a real one, for a child. So the first choices lie above those that Linux
// picks by default, and differ between campaigns.
constexpr std::uint16_t kLowestFirstChoice = 61001;
constexpr std::uint16_t kFirstChoices = 4000;

/// Linux's TCP_TIMEWAIT_LEN.
constexpr std::chrono::seconds kTimeWait{60};

}  // namespace

struct Ports {
  std::uint16_t next_port = kLowestFirstChoice + settings().data_seed % kFirstChoices;
  /// Has an entry for each port that has ever been bound.
  Map<PortUse*> uses;
};

namespace {

Ports& ports() { return *this_run().ports; }

bool covers(const TcpSocket& socket, const in6_addr& own, const in6_addr& host) {
  return takes_in(own, socket.settings.is_v6_only, host);
}

bool covers(const Socket& socket, const in6_addr& host) {
  return covers(*socket.tcp, socket.name.host(), host);
}

template <class Condition>
bool has_use(std::uint16_t port, Condition condition) {
  for (PortUse** place = ports().uses.find(port); place != nullptr && *place != nullptr;) {
    if ((*place)->has_ended()) {
      *place = (*place)->next;
    } else if (condition(**place)) {
      return true;
    } else {
      place = &(*place)->next;
    }
  }
  return false;
}

bool conflicts(const TcpSocket& socket, const Address& name) {
  return has_use(name.port(), [&](const PortUse& use) {
    const TcpSocket& other = *use.owner;
    if (&use == socket.port || (socket.settings.reuses_port && other.settings.reuses_port)) return false;
    if (socket.settings.reuses_address && other.settings.reuses_address &&
        other.state() != TcpState::listening)
      return false;
    return covers(socket, name.host(), use.host) || covers(other, use.host, name.host());
  });
}

std::uint16_t free_port() {
  return pick_port([](std::uint16_t port) { return !has_use(port, [](const PortUse&) { return true; }); });
}

void use_port(Socket& socket, const Address& name, bool is_chosen) {
  PortUse*& first = ports().uses[name.port()];
  socket.name = name;
  socket.tcp->port = first = &make_for_run<PortUse>(PortUse{first, socket.tcp, name.host(), is_chosen});
}

}  // namespace

std::uint16_t pick_port(bool (*is_free)(std::uint16_t)) {
  for (int tries = kFirstPort; tries <= kLastPort; ++tries) {
    const std::uint16_t port =
        std::exchange(ports().next_port, ports().next_port == kLastPort ? kFirstPort : ports().next_port + 1);
    if (is_free(port)) return port;
  }
  return 0;
}

long bind_port(Socket& socket, const Address& address) {
  const bool is_chosen = address.port() != 0;
  const Address name = Address::of(socket.family, address.host(), is_chosen ? address.port() : free_port());
  if (name.port() == 0 || conflicts(*socket.tcp, name)) return -EADDRINUSE;
  use_port(socket, name, is_chosen);
  return 0;
}

/// A port that is picked here is not held. On Linux it would come from a range in which programs bind none.
void name_client(Socket& client, const Address& target) {
  PortUse* use = client.tcp->port;
  in6_addr host = target.host();
  host.s6_addr32[3] = 0;  // Every connection to loopback comes from its first address.
  host = resolved(use != nullptr && !is_wildcard(use->host) ? use->host : host);
  client.name = Address::of(client.family, host, use != nullptr ? client.name.port() : free_port());
  client.peer_name = Address::of(client.family, resolved(target.host()), target.port());
}

void name_accepted_end(Socket& accepted, const Socket& listener, const in6_addr& host) {
  use_port(accepted, Address::of(listener.family, resolved(host), listener.name.port()), false);
}

bool is_port_in_use(const Socket& socket) { return conflicts(*socket.tcp, socket.name); }

void release_port(TcpSocket& socket, bool waits) {
  if (socket.port == nullptr) return;
  if (waits) socket.port->time_wait_end = deadline_after(kTimeWait);
  if (socket.is_orphan() || !socket.port->is_chosen) socket.port = nullptr;
}

bool is_private_port(const Address& address) {
  return address.is_loopback(address.any.sa_family) && ports().uses.find(address.port()) != nullptr;
}

Description* find_tcp_listener(const Address& address) {
  if (!address.is_loopback(address.any.sa_family)) return nullptr;
  Description* wildcard = nullptr;
  for (Description* server = first_server(); server != nullptr; server = server->socket->next_server) {
    const Socket& socket = *server->socket;
    if (socket.tcp == nullptr || socket.name.port() != address.port()) continue;
    if (!covers(socket, resolved(address.host())) || (server->descriptors == 0 && !has_children_since(0)))
      continue;
    if (!is_wildcard(socket.name.host())) return server;
    if (wildcard == nullptr) wildcard = server;
  }
  return wildcard;
}

Description& choose_tcp_listener(Task& task, Description& found) {
  const Socket& first = *found.socket;
  if (!first.tcp->settings.reuses_port) return found;
  Vector<Description*> group;
  for (Description* server = &found; server != nullptr; server = server->socket->next_server) {
    const Socket& socket = *server->socket;
    const bool is_open = server == &found || server->descriptors != 0;
    if (socket.tcp != nullptr && is_open && socket.name.has_same_bytes(first.name)) group.push(server);
  }
  return *group[choose(task, ChoiceKind::listener, group.size())];
}

Address on_loopback(const Socket& listener, int family) {
  const in6_addr own = listener.name.host();
  const in6_addr host = resolved(is_wildcard(own) ? Address::of(family, {}, 0).host() : own);
  if (is_v4(host) != (family == AF_INET) || !covers(listener, host)) return {};
  return Address::of(family, host, listener.name.port());
}

}  // namespace reweave::engine
