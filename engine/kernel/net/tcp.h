// One end of a TCP connection between tasks: its state, its buffers and its errors.
//
// The kernel's TCP runs on real timers, picks ports at random, and shares them with parallel runs. So on the
// loopback and wildcard addresses TCP is the run's own state. It follows Linux's, with a network that loses
// nothing and takes no time: a segment and the answer to it arrive within the call that sends it. So there is
// no state for a handshake, and a listener's queue never fills.
//
// This class makes no step and never waits. After a change, the caller notifies the link.
#pragma once

#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <optional>

#include "engine/kernel/fd/descriptors.h"
#include "engine/kernel/net/byte_queue.h"

namespace reweave::engine {

struct PortUse;

/// The values are those of TCP_INFO.
enum class TcpState : std::uint8_t {
  established = TCP_ESTABLISHED,
  fin_wait1 = TCP_FIN_WAIT1,  ///< Its FIN waits behind bytes for which the peer has no room.
  fin_wait2 = TCP_FIN_WAIT2,
  closed = TCP_CLOSE,
  close_wait = TCP_CLOSE_WAIT,
  last_ack = TCP_LAST_ACK,
  listening = TCP_LISTEN,
  closing = TCP_CLOSING,
};

/// The options that change what a socket does.
struct TcpSettings {
  // The defaults are those of a new connection on Linux's loopback.
  std::size_t send_buffer = 2'626'560;
  std::size_t receive_buffer = 131'072;
  std::size_t low_water = 1;  ///< SO_RCVLOWAT
  bool has_urgent_inline = false;
  bool resets_on_close = false;  ///< SO_LINGER is on, with no time.
  bool reuses_address = false;
  bool reuses_port = false;
  bool is_v6_only = false;

  bool operator==(const TcpSettings&) const = default;
};

class TcpSocket final : public FileModel {
 public:
  explicit TcpSocket(Description& owner) : description(owner) {}

  [[nodiscard]] short events() const override;

  [[nodiscard]] TcpState state() const { return state_; }
  /// Null unless it is connected to another socket of the run.
  [[nodiscard]] TcpSocket* peer() const { return peer_; }
  /// Whether the program has closed it. It may still be sending.
  [[nodiscard]] bool is_orphan() const { return is_orphan_; }
  [[nodiscard]] bool has_error() const { return error_ != 0; }
  int take_error() { return std::exchange(error_, 0); }

  [[nodiscard]] bool may_listen() const { return phase_ == Phase::unconnected; }
  void listen() { state_ = TcpState::listening; }

  /// Whether connect starts a connection. If not, finish_connect() gives its result.
  [[nodiscard]] bool may_connect() const {
    return phase_ == Phase::unconnected && state_ == TcpState::closed;
  }
  /// `accepted` is the other end, or null if the connection is refused.
  void start_connect(TcpSocket* accepted);
  long finish_connect();
  /// For an accepted socket whose other end is in another process.
  void establish();

  /// connect with AF_UNSPEC.
  void disconnect();
  long shut_down(int how);
  void close();
  /// Ends the connection with a reset.
  void abort();

  /// Sends up to `size` bytes, which `fill(std::span<char>)` supplies, with a result like read's.
  /// `done` is how many the call has sent already. Those beyond `first_part` wait for deliver_rest(), or for
  /// whatever this end sends next.
  template <class Fill>
  long send(std::size_t size, int flags, std::size_t done, Fill fill, std::size_t first_part = SIZE_MAX) {
    if (!may_send()) return done > 0 ? 0 : error_ != 0 ? -take_error() : -EPIPE;
    if (size == 0) return 0;
    if (room() == 0) return -EAGAIN;
    const long count = fill(peer_->incoming_.reserve(std::min(size, room())));
    if (count > 0) transmit(static_cast<std::size_t>(count), flags, first_part);
    return count;
  }
  void deliver_rest();

  /// The bytes in each segment of a long send, or 0 if it cannot send.
  [[nodiscard]] std::size_t segment_size() const { return may_send() ? segment_size_ : 0; }
  /// How many more bytes could arrive at the peer before it reads any.
  [[nodiscard]] std::size_t open_window() const;

  /// Receives up to `size` bytes, which `drain(std::span<char>)` takes, with a result like write's.
  /// `done` is how many the call has received or peeked at already.
  template <class Drain>
  long receive(std::size_t size, int flags, std::size_t done, Drain drain) {
    if (size == 0 && arrived_ > 0) return 0;
    const std::span<char> bytes = next_bytes(flags, done);
    if (bytes.empty()) return answer_without_bytes(flags, done);
    const long count = drain(bytes.first(std::min(size, bytes.size())));
    if (count > 0 && (flags & MSG_PEEK) == 0)
      consume(static_cast<std::size_t>(bytes.data() - incoming_.bytes().data() + count));
    return count;
  }

  /// recv with MSG_OOB. Returns 1 if it has set `byte`.
  long receive_urgent(char& byte, int flags);

  [[nodiscard]] std::size_t unread() const;  ///< SIOCINQ
  [[nodiscard]] std::size_t unsent() const;  ///< SIOCOUTQ
  [[nodiscard]] bool is_at_mark() const { return urgent_ && urgent_->offset == 0; }

  /// Call after changing `settings`.
  void apply_settings();

  /// Wakes the epoll sets that wait for one of `events`.
  void announce(std::uint32_t events) const;
  /// The same for readers, if there is enough to read.
  void announce_bytes() const;

  // For tcp_sharing.h.

  /// All that the peer has sent and this end has not read, whether or not it has arrived.
  [[nodiscard]] std::span<char> in_flight() const { return incoming_.bytes(); }
  [[nodiscard]] bool has_shut_writing() const { return has_shut_writing_; }
  [[nodiscard]] bool has_been_connected() const { return phase_ != Phase::unconnected; }
  /// The FIN is sent if the socket is taken back.
  void note_shut_writing() { has_shut_writing_ = true; }
  void drop_in_flight();
  void add_in_flight(std::span<const char> bytes);

  Description& description;
  TcpSettings settings;
  PortUse* port = nullptr;  ///< Null unless it holds one. See ports.h.

 private:
  /// What the program has been told of the connection. It lags behind the state.
  enum class Phase : std::uint8_t { unconnected, connecting, connected, disconnecting };

  struct UrgentByte {
    std::size_t offset;  ///< In `incoming_`.
    bool is_taken = false;
  };

  [[nodiscard]] bool may_send() const;
  [[nodiscard]] std::size_t window() const { return std::max(settings.receive_buffer, settings.low_water); }
  [[nodiscard]] std::size_t room() const;
  [[nodiscard]] bool is_readable() const;
  [[nodiscard]] bool is_writable() const;
  [[nodiscard]] bool has_urgent_byte() const { return urgent_ && urgent_->offset < arrived_; }
  [[nodiscard]] bool skips_first_byte() const { return is_at_mark() && !settings.has_urgent_inline; }
  [[nodiscard]] bool has_unsent_fin() const;

  void transmit(std::size_t count, int flags, std::size_t first_part);
  [[nodiscard]] std::span<char> next_bytes(int flags, std::size_t done) const;
  long answer_without_bytes(int flags, std::size_t done);
  void consume(std::size_t count);
  void drop_front(std::size_t count);

  void take_delivery();
  void send_fin();
  void receive_fin();
  void receive_reset();
  void enter_closed(bool waits);

  TcpState state_ = TcpState::closed;
  Phase phase_ = Phase::unconnected;
  TcpSocket* peer_ = nullptr;
  int error_ = 0;
  bool has_shut_reading_ = false;
  bool has_shut_writing_ = false;
  bool has_received_fin_ = false;
  bool is_orphan_ = false;
  bool wants_room_ = false;  ///< It has been unwritable since it last said that it was writable.

  /// The first `arrived_` bytes are this end's receive buffer, and the rest are the peer's send buffer.
  ByteQueue incoming_;
  std::size_t arrived_ = 0;
  std::size_t withheld_ =
      0;  ///< The last bytes of `incoming_`, which the peer is still in the middle of sending.
  std::size_t segment_size_ = 0;
  std::optional<UrgentByte> urgent_;
};

}  // namespace reweave::engine
