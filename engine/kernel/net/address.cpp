#include "engine/kernel/net/address.h"

#include <algorithm>
#include <cstring>

namespace reweave::engine {
namespace {

socklen_t size_for(int family) { return family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6); }

}  // namespace

Address Address::at(const void* bytes, socklen_t size) {
  Address address;
  if (bytes == nullptr || size > sizeof(sockaddr_storage)) return address;
  address.size = std::min<socklen_t>(size, sizeof address.local);
  std::memcpy(&address.local, bytes, address.size);
  return address;
}

Address Address::of(int family, const in6_addr& host, std::uint16_t port) {
  Address address;
  if (family == AF_INET) {
    address.v4 = {AF_INET, htons(port), {host.s6_addr32[3]}};
  } else {
    address.v6 = {AF_INET6, htons(port), 0, host, 0};
  }
  address.size = size_for(family);
  return address;
}

void Address::copy_to(void* out, socklen_t* room) const {
  if (out == nullptr) return;
  std::memcpy(out, &local, std::min(size, *room));
  *room = size;
}

bool Address::has_same_bytes(const Address& other) const {
  return size == other.size && std::memcmp(&local, &other.local, size) == 0;
}

in6_addr Address::host() const {
  if (any.sa_family == AF_INET6) return v6.sin6_addr;
  in6_addr mapped{};
  mapped.s6_addr32[2] = htonl(0xffff);
  mapped.s6_addr32[3] = v4.sin_addr.s_addr;
  return mapped;
}

bool Address::is_loopback(int family) const {
  if ((family != AF_INET && family != AF_INET6) || any.sa_family != family || size < size_for(family))
    return false;
  const in6_addr target = resolved(host());
  return is_v4(target) ? target.s6_addr[12] == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&target);
}

bool is_wildcard(const in6_addr& host) {
  return is_v4(host) ? host.s6_addr32[3] == 0 : IN6_IS_ADDR_UNSPECIFIED(&host);
}

bool takes_in(const in6_addr& own, bool is_v6_only, const in6_addr& host) {
  if (!is_wildcard(own)) return IN6_ARE_ADDR_EQUAL(&own, &host);
  return is_v4(own) == is_v4(host) || (!is_v4(own) && !is_v6_only);
}

in6_addr resolved(in6_addr host) {
  if (is_wildcard(host)) host.s6_addr32[3] = htonl(is_v4(host) ? INADDR_LOOPBACK : 1);
  return host;
}

}  // namespace reweave::engine
