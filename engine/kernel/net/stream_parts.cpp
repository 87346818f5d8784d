#include "engine/kernel/net/stream_parts.h"

#include <algorithm>

#include "engine/core/scheduler.h"
#include "engine/kernel/net/socket.h"
#include "engine/kernel/net/tcp.h"

namespace reweave::engine {
namespace {

/// A part of a send on a Unix socket is 64 bytes less than half of the send buffer, within these limits.
constexpr std::size_t kSmallestUnixPart = 2'240;
constexpr std::size_t kLargestUnixPart = 36'544;

struct Parts {
  std::size_t bytes_each = 0;
  std::size_t room = 0;  ///< The bytes beyond this have to wait for the receiver anyway.
};

Parts parts_of(int fd, Description& sender, std::size_t size) {
  if (const TcpSocket* tcp = modelled_tcp(sender)) return {tcp->segment_size(), tcp->open_window()};
  const bool is_unix_stream = size > kSmallestUnixPart && sender.socket->tcp == nullptr &&
                              sender.link->two_ended && !is_external(sender) &&
                              socket_option(fd, SO_TYPE) == SOCK_STREAM;
  if (!is_unix_stream) return {};
  const auto buffer = static_cast<std::size_t>(socket_option(fd, SO_SNDBUF));
  return {std::min(buffer / 2 - 64, kLargestUnixPart), buffer};
}

}  // namespace

std::size_t choose_first_part(Task& task, int fd, Description& sender, std::size_t size) {
  if (sender.socket == nullptr || bubble().unfinished < 2) return size;
  const auto [bytes_each, room] = parts_of(fd, sender, size);
  if (bytes_each == 0 || std::min(size, room) <= bytes_each) return size;
  const auto count = static_cast<std::uint32_t>((std::min(size, room) + bytes_each - 1) / bytes_each);
  const std::uint32_t first = choose(task, ChoiceKind::partial_send, count);
  return first == 0 ? size : first * bytes_each;
}

}  // namespace reweave::engine
