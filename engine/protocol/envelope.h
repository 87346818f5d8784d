// One message on a Unix socket, with descriptors. Each side makes the system calls in its own way.
#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace reweave::wire {

template <class Contents, std::size_t MostDescriptors>
class Envelope {
 public:
  /// For recvmsg.
  Envelope() = default;

  /// For sendmsg.
  Envelope(const Contents& contents, std::span<const int> descriptors) : contents_(contents) {
    message_.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
    if (descriptors.empty()) return;
    const cmsghdr header{CMSG_LEN(descriptors.size_bytes()), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(control_.data(), &header, sizeof header);
    std::memcpy(control_.data() + CMSG_LEN(0), descriptors.data(), descriptors.size_bytes());
  }

  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;
  ~Envelope() = default;

  msghdr* message() { return &message_; }
  [[nodiscard]] const Contents& contents() const { return contents_; }

  /// Those that came, and then -1 for each that did not.
  [[nodiscard]] std::array<int, MostDescriptors> descriptors() const {
    std::array<int, MostDescriptors> found{};
    found.fill(-1);
    cmsghdr header{};
    std::memcpy(&header, control_.data(), sizeof header);
    if (message_.msg_controllen != 0 && header.cmsg_len > CMSG_LEN(0)) {
      std::memcpy(found.data(), control_.data() + CMSG_LEN(0),
                  std::min(header.cmsg_len - CMSG_LEN(0), sizeof found));
    }
    return found;
  }

 private:
  Contents contents_{};
  iovec data_{&contents_, sizeof contents_};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(MostDescriptors * sizeof(int))> control_{};
  msghdr message_{
      .msg_iov = &data_, .msg_iovlen = 1, .msg_control = control_.data(), .msg_controllen = control_.size()};
};

}  // namespace reweave::wire
