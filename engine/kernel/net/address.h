// The names of sockets.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>

namespace reweave::engine {

struct Address {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
    sockaddr_un local{};
  };
  socklen_t size = 0;

  /// From the program's memory. Empty if there is none that fits.
  static Address at(const void* bytes, socklen_t size);

  /// An IP address of that family. `host` is in the form that host() gives.
  static Address of(int family, const in6_addr& host, std::uint16_t port);

  /// Gives it to the program, cut to `*room` bytes.
  void copy_to(void* out, socklen_t* room) const;

  [[nodiscard]] bool has_same_bytes(const Address& other) const;

  // The rest is for IP addresses.

  [[nodiscard]] std::uint16_t port() const { return ntohs(v4.sin_port); }

  /// In the IPv6 form, to which IPv4 addresses are mapped.
  [[nodiscard]] in6_addr host() const;

  /// Whether it is a loopback or wildcard address of that family.
  [[nodiscard]] bool is_loopback(int family) const;
};

inline bool is_v4(const in6_addr& host) { return IN6_IS_ADDR_V4MAPPED(&host); }

bool is_wildcard(const in6_addr& host);

/// Whether a socket that is bound to `own` takes in what goes to `host`.
bool takes_in(const in6_addr& own, bool is_v6_only, const in6_addr& host);

/// Where a connection to `host` goes: loopback, if it is a wildcard.
in6_addr resolved(in6_addr host);

}  // namespace reweave::engine
