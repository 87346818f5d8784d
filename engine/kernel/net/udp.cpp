#include "engine/kernel/net/udp.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <optional>
#include <string_view>

#include "engine/core/scheduler.h"
#include "engine/core/state.h"
#include "engine/kernel/fd/ready_list.h"
#include "engine/kernel/net/ports.h"
#include "engine/protocol/hash.h"

namespace reweave::engine {

struct UdpPorts {
  struct Port {
    UdpSocket* first;
    std::uint32_t changes;        ///< How often a socket has come or gone.
    std::optional<bool> is_real;  ///< Empty until the port is bound or looked up.
  };

  Map<Port> by_number;
  /// Linux hashes a datagram's addresses to pick among the sockets that share a port. So those from one
  /// source go to one socket, until a socket comes or goes.
  Map<UdpSocket*> flows;
};

namespace {

struct DatagramHeader {
  Endpoint source;
  std::uint32_t size;
};

UdpPorts& udp_ports() { return *this_run().udp_ports; }

/// What Linux charges the receive buffer for a datagram on loopback, as SO_MEMINFO shows it: a block of a
/// power of two for the bytes and their headers, and the structure that describes it. So the default buffer
/// holds 256 datagrams of one byte, and 92 of a thousand.
std::size_t charge_for(const DatagramHeader& header) {
  constexpr std::size_t kDescription = 256;
  constexpr std::size_t kSmallestBlock = 576;
  constexpr std::size_t kLargestBlock = 16384;
  const std::size_t needed = header.size + (is_v4(header.source.host) ? 379 : 392);
  // Beyond that the bytes lie in pages of their own.
  if (needed >= kLargestBlock) return kDescription + kSmallestBlock + header.size;
  return kDescription + (needed <= kSmallestBlock ? kSmallestBlock : std::bit_ceil(needed));
}

DatagramHeader header_of(const ByteQueue& queue) {
  DatagramHeader header{};
  std::memcpy(&header, queue.bytes().data(), sizeof header);
  return header;
}

/// Linux prefers a connected socket, then one that is bound to the address itself, then one for IPv4.
int rank_of(const UdpSocket& socket, const Endpoint& source, const Endpoint& target) {
  const bool is_connected = socket.peer().port != 0;
  if (!socket.covers(target.host) || (is_connected && !socket.peer().is(source))) return 0;
  return 1 + (is_connected ? 4 : 0) + (is_wildcard(socket.name().host) ? 0 : 2) +
         (socket.family == AF_INET ? 1 : 0);
}

std::uint64_t hash_of(const Endpoint& end) {
  std::uint64_t hash = end.port;
  for (const std::uint32_t word : end.host.s6_addr32) hash = fold(hash, word);
  return hash;
}

/// Whether a table of the kernel's sockets has the port. Its lines are like "  12: 0100007F:0035 ...".
bool is_listed_in(const char* table, std::uint16_t port) {
  const long fd = raw_syscall(SYS_open, table, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  bool is_listed = false;
  int colons = 0;
  int digits = 0;
  std::array<char, 4> number{};
  std::array<char, 2048> text;
  for (long size = 0; !is_listed && (size = raw_syscall(SYS_read, fd, text.data(), text.size())) > 0;) {
    for (const char letter : std::span(text).first(static_cast<std::size_t>(size))) {
      if (letter == '\n') colons = digits = 0;
      if (colons == 2 && digits < std::ssize(number)) {
        number[digits++] = letter;
        std::uint16_t listed = 0;
        if (digits == std::ssize(number)) std::from_chars(number.begin(), number.end(), listed, 16);
        is_listed = is_listed || listed == port;
      }
      colons += letter == ':' ? 1 : 0;
    }
  }
  raw_syscall(SYS_close, fd);
  return is_listed;
}

}  // namespace

UdpSocket::UdpSocket(Description& owner, int address_family)
    : description(owner), family(address_family), name_{wildcard()} {}

short UdpSocket::events() const {
  int events = POLLOUT | POLLWRNORM | POLLWRBAND;
  if (has_datagram() || has_shut_reading_) events |= POLLIN | POLLRDNORM;
  if (has_shut_reading_) events |= has_shut_writing_ ? POLLRDHUP | POLLHUP : POLLRDHUP;
  if (error_ != 0) events |= POLLERR;
  return static_cast<short>(events);
}

bool UdpSocket::covers(const in6_addr& host) const { return takes_in(name_.host, settings.is_v6_only, host); }

bool UdpSocket::conflicts_with(const UdpSocket& other) const {
  if (settings.reuses_address && other.settings.reuses_address) return false;
  if (settings.reuses_port && other.settings.reuses_port) return false;
  return covers(other.name_.host) || other.covers(name_.host);
}

long UdpSocket::bind(Endpoint name) {
  const in6_addr before = std::exchange(name_.host, name.host);
  bool is_taken = false;
  for (const UdpSocket* other = first_at_udp_port(name.port); other != nullptr; other = other->next_at_port)
    is_taken = is_taken || conflicts_with(*other);
  name_.port = name.port != 0
                   ? name.port
                   : pick_port([](std::uint16_t port) { return first_at_udp_port(port) == nullptr; });
  if (is_taken || name_.port == 0) {
    name_ = {before};
    return -EADDRINUSE;
  }
  is_host_chosen_ = !is_wildcard(name.host);
  is_port_known = is_port_chosen_ = name.port != 0;
  UdpPorts::Port& port = udp_ports().by_number[name_.port];
  next_at_port = std::exchange(port.first, this);
  ++port.changes;
  port.is_real = false;
  return 0;
}

long UdpSocket::ensure_port() { return name_.port != 0 || bind(name_) == 0 ? 0 : -EAGAIN; }

void UdpSocket::leave_port() {
  if (name_.port == 0) return;
  UdpPorts::Port& port = udp_ports().by_number[name_.port];
  UdpSocket** place = &port.first;
  while (*place != this) place = &(*place)->next_at_port;
  *place = next_at_port;
  ++port.changes;
}

void UdpSocket::connect(const Endpoint& peer) {
  name_ = source_towards(peer);
  peer_ = peer;
  ++udp_ports().by_number[name_.port].changes;
}

void UdpSocket::disconnect() {
  peer_ = {};
  if (!is_host_chosen_) name_.host = wildcard();
  if (is_port_chosen_) return;
  leave_port();
  name_.port = 0;
}

long UdpSocket::shut_down(int how) {
  if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR) return -EINVAL;
  has_shut_reading_ |= how != SHUT_WR;
  has_shut_writing_ |= how != SHUT_RD;
  queue_in_epoll_sets(description, ~std::uint32_t{0});
  // It takes effect all the same, and programs rely on that to stop a task that is in recv.
  return peer_.port != 0 ? 0 : -ENOTCONN;
}

Endpoint UdpSocket::source_towards(const Endpoint& target) const {
  if (!is_wildcard(name_.host)) return name_;
  in6_addr host = target.host;
  host.s6_addr32[3] = 0;  // All that goes to loopback comes from its first address.
  return {resolved(host), name_.port};
}

long UdpSocket::take_in(const Endpoint& source, std::span<const iovec> buffers, std::size_t size) {
  const DatagramHeader header{source, static_cast<std::uint32_t>(size)};
  // An empty queue takes a datagram of any size.
  if (has_datagram() && charged_ + charge_for(header) > settings.receive_buffer) return -ENOBUFS;
  const std::span<char> room = queue_.reserve(sizeof header + size);
  if (size != 0 && copy_from_program(room.subspan(sizeof header), buffers) != static_cast<long>(size))
    return -EFAULT;
  std::memcpy(room.data(), &header, sizeof header);
  queue_.grow(room.size());
  charged_ += charge_for(header);
  queue_in_epoll_sets(description, POLLIN | POLLRDNORM | POLLPRI | POLLRDBAND);
  return static_cast<long>(size);
}

UdpSocket::Datagram UdpSocket::front() const {
  const DatagramHeader header = header_of(queue_);
  return {header.source, queue_.bytes().subspan(sizeof header, header.size)};
}

void UdpSocket::drop_front() {
  const DatagramHeader header = header_of(queue_);
  charged_ -= charge_for(header);
  queue_.drop_front(sizeof header + header.size);
}

void UdpSocket::refuse(const Endpoint& target) {
  if (!peer_.is(target)) return;
  error_ = ECONNREFUSED;
  queue_in_epoll_sets(description, POLLERR);
}

UdpSocket* first_at_udp_port(std::uint16_t port) {
  const UdpPorts::Port* found = udp_ports().by_number.find(port);
  return found != nullptr ? found->first : nullptr;
}

UdpSocket* find_udp_receiver(Task& task, const Endpoint& source, const Endpoint& target) {
  UdpSocket* best = nullptr;
  int best_rank = 0;
  for (UdpSocket* socket = first_at_udp_port(target.port); socket != nullptr; socket = socket->next_at_port) {
    const int rank = rank_of(*socket, source, target);
    if (rank > best_rank) best = socket;
    best_rank = std::max(best_rank, rank);
  }
  if (best == nullptr || !best->settings.reuses_port || best->peer().port != 0) return best;

  UdpSocket*& flow =
      udp_ports()
          .flows[hash_words(hash_of(source), hash_of(target), udp_ports().by_number[target.port].changes)];
  if (flow != nullptr) return flow;
  Vector<UdpSocket*> group;
  for (UdpSocket* socket = best; socket != nullptr; socket = socket->next_at_port) {
    if (socket->settings.reuses_port && rank_of(*socket, source, target) == best_rank) group.push(socket);
  }
  return flow = group[choose(task, ChoiceKind::listener, group.size())];
}

bool has_udp_socket_at(const Endpoint& target) {
  const UdpSocket* socket = first_at_udp_port(target.port);
  while (socket != nullptr && !socket->covers(target.host)) socket = socket->next_at_port;
  return socket != nullptr;
}

void note_real_udp_port(std::uint16_t port) { udp_ports().by_number[port].is_real = true; }

bool is_real_udp_port(std::uint16_t port) {
  std::optional<bool>& is_real = udp_ports().by_number[port].is_real;
  // Trying to bind it would tell too, but could take it from a program that is about to.
  if (!is_real) is_real = is_listed_in("/proc/net/udp", port) || is_listed_in("/proc/net/udp6", port);
  return *is_real;
}

}  // namespace reweave::engine
