#include "engine/kernel/net/tcp.h"

#include <poll.h>

#include "engine/kernel/fd/ready_list.h"
#include "engine/kernel/net/ports.h"
#include "engine/kernel/net/socket.h"

namespace reweave::engine {
namespace {

constexpr short kReadable = POLLIN | POLLRDNORM;
constexpr short kWritable = POLLOUT | POLLWRNORM;
constexpr std::uint32_t kNewBytes = kReadable | POLLPRI | POLLRDBAND;
constexpr std::uint32_t kNewState = ~std::uint32_t{0};

// Linux makes a segment no larger than half of the first window that the peer offers, which is half of its
// receive buffer. By default, TCP_MAXSEG shows these sizes on loopback.
constexpr std::size_t kSegmentOfClient = 32'741;
constexpr std::size_t kSegmentOfServer = 32'768;

}  // namespace

short TcpSocket::events() const {
  if (state_ == TcpState::listening) return description.socket->first_pending != nullptr ? kReadable : 0;
  int events = 0;
  if (state_ == TcpState::closed || (has_shut_reading_ && has_shut_writing_)) events |= POLLHUP;
  if (has_shut_reading_) events |= kReadable | POLLRDHUP;
  if (is_readable()) events |= kReadable;
  if (has_shut_writing_ || is_writable()) events |= kWritable;
  if (has_urgent_byte() && !urgent_->is_taken) events |= POLLPRI;
  if (error_ != 0) events |= POLLERR;
  return static_cast<short>(events);
}

void TcpSocket::announce(std::uint32_t events) const { queue_in_epoll_sets(description, events); }

void TcpSocket::announce_bytes() const {
  if (arrived_ >= settings.low_water || has_urgent_byte() || has_received_fin_) announce(kNewBytes);
}

void TcpSocket::start_connect(TcpSocket* accepted) {
  phase_ = Phase::connecting;
  error_ = 0;
  has_received_fin_ = false;
  if (accepted == nullptr) {
    error_ = ECONNREFUSED;
    enter_closed(false);
    return;
  }
  state_ = TcpState::established;
  peer_ = accepted;
  accepted->peer_ = this;
  accepted->establish();
  segment_size_ = std::min(kSegmentOfClient, accepted->settings.receive_buffer / 4);
  accepted->segment_size_ = std::min(kSegmentOfServer, settings.receive_buffer / 4);
  announce(kNewState);
}

long TcpSocket::finish_connect() {
  if (phase_ != Phase::connecting) return phase_ == Phase::disconnecting ? -EINVAL : -EISCONN;
  if (state_ != TcpState::closed) {
    phase_ = Phase::connected;
    return 0;
  }
  const int error = error_ != 0 ? take_error() : ECONNABORTED;
  disconnect();
  return -error;
}

void TcpSocket::establish() {
  state_ = TcpState::established;
  phase_ = Phase::connected;
}

void TcpSocket::disconnect() {
  if (peer_ != nullptr) error_ = ECONNRESET;
  if (state_ != TcpState::closed) abort();
  drop_in_flight();
  phase_ = Phase::unconnected;
  has_shut_reading_ = has_shut_writing_ = has_received_fin_ = false;
  announce(kNewState);
}

long TcpSocket::shut_down(int how) {
  if (how != SHUT_RD && how != SHUT_WR && how != SHUT_RDWR) return -EINVAL;
  const bool was_closed = state_ == TcpState::closed;
  if (phase_ == Phase::connecting) phase_ = was_closed ? Phase::disconnecting : Phase::connected;
  if (state_ != TcpState::listening) {
    has_shut_reading_ |= how != SHUT_WR;
    has_shut_writing_ |= how != SHUT_RD;
    if (how != SHUT_RD) send_fin();
  } else if (how != SHUT_WR) {
    disconnect();
  }
  announce(kNewState);
  return was_closed ? -ENOTCONN : 0;
}

void TcpSocket::close() {
  is_orphan_ = has_shut_reading_ = has_shut_writing_ = true;
  if (peer_ == nullptr || arrived_ > 0 || settings.resets_on_close) {
    abort();
    drop_in_flight();
  } else {
    send_fin();
  }
}

void TcpSocket::abort() {
  TcpSocket* peer = peer_;
  enter_closed(false);
  if (peer != nullptr) peer->receive_reset();
}

bool TcpSocket::may_send() const { return peer_ != nullptr && error_ == 0 && !has_shut_writing_; }

std::size_t TcpSocket::room() const {
  const std::size_t limit = settings.send_buffer + std::max(peer_->window(), peer_->arrived_);
  return limit - std::min(limit, peer_->incoming_.size());
}

std::size_t TcpSocket::unsent() const {
  return peer_ != nullptr ? peer_->incoming_.size() - peer_->arrived_ : 0;
}

std::size_t TcpSocket::unread() const {
  return has_urgent_byte() && !settings.has_urgent_inline ? urgent_->offset : arrived_;
}

bool TcpSocket::is_readable() const { return arrived_ >= settings.low_water + (skips_first_byte() ? 1 : 0); }

/// Linux wants a third of the buffer to be free.
bool TcpSocket::is_writable() const { return unsent() + unsent() / 2 <= settings.send_buffer; }

bool TcpSocket::has_unsent_fin() const {
  return state_ == TcpState::fin_wait1 || state_ == TcpState::closing || state_ == TcpState::last_ack;
}

std::size_t TcpSocket::open_window() const {
  return peer_ != nullptr ? peer_->window() - std::min(peer_->window(), peer_->incoming_.size()) : 0;
}

void TcpSocket::deliver_rest() {
  if (peer_ == nullptr) return;
  peer_->withheld_ = 0;
  peer_->take_delivery();
}

void TcpSocket::transmit(std::size_t count, int flags, std::size_t first_part) {
  TcpSocket& receiver = *peer_;
  receiver.incoming_.grow(count);
  receiver.withheld_ = count - std::min(count, first_part);
  if ((flags & MSG_OOB) != 0) {
    // A new urgent byte makes the last one ordinary, unless that is next to be read.
    if (receiver.has_urgent_byte() && receiver.skips_first_byte()) receiver.drop_front(1);
    receiver.urgent_ = {receiver.incoming_.size() - 1};
  }
  receiver.take_delivery();
  wants_room_ |= !is_writable();
}

/// A read stops before the urgent byte, and the next one starts at it or after it.
std::span<char> TcpSocket::next_bytes(int flags, std::size_t done) const {
  const bool peeks = (flags & MSG_PEEK) != 0;
  if (done > 0 && !peeks && is_at_mark()) return {};
  const std::size_t begin = (skips_first_byte() ? 1 : 0) + (peeks ? done : 0);
  const std::size_t end = urgent_ && urgent_->offset > 0 ? std::min(urgent_->offset, arrived_) : arrived_;
  return begin < end ? incoming_.bytes().subspan(begin, end - begin) : std::span<char>();
}

long TcpSocket::answer_without_bytes(int flags, std::size_t done) {
  const bool peeks = (flags & MSG_PEEK) != 0;
  if (done > 0) {
    const bool has_reached_mark = urgent_ && urgent_->offset == (peeks ? done : 0);
    return has_reached_mark || has_shut_reading_ || state_ == TcpState::closed ? 0 : -EAGAIN;
  }
  if (state_ == TcpState::listening) return -ENOTCONN;
  if (!peeks && has_urgent_byte() && skips_first_byte()) consume(1);
  if (has_received_fin_) return 0;
  if (error_ != 0) return -take_error();
  if (has_shut_reading_) return 0;
  return state_ == TcpState::closed ? -ENOTCONN : -EAGAIN;
}

long TcpSocket::receive_urgent(char& byte, int flags) {
  if (state_ == TcpState::listening) return -ENOTCONN;
  if (!urgent_ || urgent_->is_taken || settings.has_urgent_inline) return -EINVAL;
  if (state_ == TcpState::closed && !has_received_fin_) return -ENOTCONN;
  if (!has_urgent_byte()) return has_shut_reading_ ? 0 : -EAGAIN;
  urgent_->is_taken = (flags & MSG_PEEK) == 0;
  byte = incoming_.bytes()[urgent_->offset];
  return 1;
}

void TcpSocket::drop_front(std::size_t count) {
  incoming_.drop_front(count);
  arrived_ -= count;
  if (urgent_ && urgent_->offset < count) urgent_.reset();
  if (urgent_) urgent_->offset -= count;
}

void TcpSocket::consume(std::size_t count) {
  drop_front(count);
  take_delivery();
}

void TcpSocket::apply_settings() {
  if (peer_ != nullptr) peer_->take_delivery();
  take_delivery();
}

void TcpSocket::drop_in_flight() {
  incoming_.drop_back(incoming_.size());
  arrived_ = withheld_ = 0;
  urgent_.reset();
}

void TcpSocket::add_in_flight(std::span<const char> bytes) {
  std::ranges::copy(bytes, incoming_.reserve(bytes.size()).begin());
  incoming_.grow(bytes.size());
  take_delivery();
}

/// Moves what fits from the peer's send buffer to this end's receive buffer.
void TcpSocket::take_delivery() {
  if (peer_ == nullptr) return;
  if (const std::size_t fits = std::min(incoming_.size() - withheld_, window()); fits > arrived_) {
    // Bytes for an end that has finished both reading and writing are answered with a reset.
    if (has_shut_reading_ && (state_ == TcpState::fin_wait1 || state_ == TcpState::fin_wait2)) {
      error_ = ECONNRESET;
      abort();
      return;
    }
    arrived_ = fits;
    announce_bytes();
  }
  if (peer_->wants_room_ && peer_->is_writable()) {
    peer_->wants_room_ = false;
    peer_->announce(kWritable);
  }
  if (arrived_ == incoming_.size() && peer_->has_unsent_fin()) receive_fin();
}

void TcpSocket::send_fin() {
  if (peer_ == nullptr || (state_ != TcpState::established && state_ != TcpState::close_wait)) return;
  state_ = state_ == TcpState::established ? TcpState::fin_wait1 : TcpState::last_ack;
  deliver_rest();
}

/// The sender gets the acknowledgement at once.
void TcpSocket::receive_fin() {
  TcpSocket& sender = *peer_;
  has_shut_reading_ = has_received_fin_ = true;
  if (state_ == TcpState::fin_wait2) {
    enter_closed(true);
    sender.enter_closed(sender.state_ == TcpState::closing);
    return;
  }
  state_ = state_ == TcpState::established ? TcpState::close_wait : TcpState::closing;
  sender.state_ = TcpState::fin_wait2;
  announce(kNewState);
  sender.announce(kNewState);
}

void TcpSocket::receive_reset() {
  error_ = state_ == TcpState::close_wait ? EPIPE : ECONNRESET;
  enter_closed(false);
}

/// With `waits`, the connection keeps its port for the time of TIME_WAIT. What has arrived can still be read.
void TcpSocket::enter_closed(bool waits) {
  state_ = TcpState::closed;
  peer_ = nullptr;
  has_shut_reading_ = has_shut_writing_ = true;
  incoming_.drop_back(incoming_.size() - arrived_);
  withheld_ = 0;
  if (!has_urgent_byte()) urgent_.reset();
  release_port(*this, waits);
  announce(kNewState);
}

}  // namespace reweave::engine
