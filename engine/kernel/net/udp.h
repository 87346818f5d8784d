// A UDP socket of the run: its name, its peer and its bounded queue, and the ports that such sockets hold.
//
// The kernel would share the ports with parallel runs, and may deliver later than the call that sends. So on
// the loopback and wildcard addresses UDP is the run's own state. It follows Linux's: a datagram arrives
// within the call that sends it, whole and in order, unless the receiver's buffer is full. One that nobody
// takes gives a connected sender ECONNREFUSED.
//
// This class makes no step and never waits. After a change, the caller notifies the link.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/net/address.h"
#include "engine/kernel/net/byte_queue.h"

namespace reweave::engine {

/// An IP address and a port. The host is in the form that Address::host() gives.
struct Endpoint {
  in6_addr host{};
  std::uint16_t port = 0;

  [[nodiscard]] bool is(const Endpoint& other) const {
    return port == other.port && IN6_ARE_ADDR_EQUAL(&host, &other.host);
  }
};

/// The options that change what a socket does.
struct UdpSettings {
  std::size_t receive_buffer = 0;
  bool reuses_address = false;
  bool reuses_port = false;
  bool is_v6_only = false;
};

class UdpSocket final : public FileModel {
 public:
  struct Datagram {
    Endpoint source;
    std::span<char> bytes;
  };

  UdpSocket(Description& owner, int address_family);

  [[nodiscard]] short events() const override;

  /// The port is 0 until it is bound.
  [[nodiscard]] const Endpoint& name() const { return name_; }
  /// The port is 0 unless it is connected.
  [[nodiscard]] const Endpoint& peer() const { return peer_; }

  /// With a port of 0, a free one is picked. Returns 0 or -EADDRINUSE.
  long bind(Endpoint name);
  /// Connecting and sending pick a port if there is none. Returns 0 or -EAGAIN.
  long ensure_port();
  void connect(const Endpoint& peer);
  /// connect with AF_UNSPEC.
  void disconnect();
  long shut_down(int how);
  /// Gives up its port. The name stays.
  void leave_port();

  /// Where its datagrams to `target` seem to come from.
  [[nodiscard]] Endpoint source_towards(const Endpoint& target) const;

  /// Copies a datagram of `size` bytes into the queue. Returns `size`, -EFAULT, or -ENOBUFS if it is dropped.
  long take_in(const Endpoint& source, std::span<const iovec> buffers, std::size_t size);
  [[nodiscard]] bool has_datagram() const { return queue_.size() != 0; }
  [[nodiscard]] Datagram front() const;
  void drop_front();

  /// Nobody took its datagram to `target`.
  void refuse(const Endpoint& target);
  int take_error() { return std::exchange(error_, 0); }

  [[nodiscard]] bool has_shut_reading() const { return has_shut_reading_; }
  [[nodiscard]] bool has_shut_writing() const { return has_shut_writing_; }

  /// Whether it takes in datagrams that are sent to `host`.
  [[nodiscard]] bool covers(const in6_addr& host) const;

  Description& description;
  const int family;
  UdpSettings settings;
  bool is_port_known = false;  ///< The program has chosen its port or may have learnt it.
  UdpSocket* next_at_port = nullptr;

 private:
  [[nodiscard]] bool conflicts_with(const UdpSocket& other) const;
  [[nodiscard]] in6_addr wildcard() const { return Address::of(family, {}, 0).host(); }

  Endpoint name_;
  Endpoint peer_;
  bool is_host_chosen_ = false;
  bool is_port_chosen_ = false;
  bool has_shut_reading_ = false;
  bool has_shut_writing_ = false;
  int error_ = 0;
  ByteQueue queue_;          ///< Each datagram follows a header.
  std::size_t charged_ = 0;  ///< What Linux would count for them against the receive buffer.
};

/// The sockets that hold a port, through UdpSocket::next_at_port. The latest to bind comes first.
UdpSocket* first_at_udp_port(std::uint16_t port);

/// The socket that gets a datagram, or null. Among those that share a port with SO_REUSEPORT that is a choice
/// of `task`'s, made once for each source.
UdpSocket* find_udp_receiver(Task& task, const Endpoint& source, const Endpoint& target);

/// Whether one of the run's sockets takes in datagrams for `target`, from any source.
bool has_udp_socket_at(const Endpoint& target);

/// A socket of the run has bound the port in the kernel.
void note_real_udp_port(std::uint16_t port);

/// Whether a socket in the kernel holds the port. One that the run has bound as its own is private.
bool is_real_udp_port(std::uint16_t port);

}  // namespace reweave::engine
