#include "reweave/connection.h"

#include <algorithm>
#include <deque>
#include <string>

#include "engine/library/channel.h"
#include "reweave/select.h"
#include "reweave/timer.h"

namespace reweave {

/// One direction. It is a monitor made of channels: holding the value in `guard_` is holding the lock, and
/// closing `changed_` notifies all.
class Connection::Stream {
 public:
  Stream(std::size_t capacity, const Location& made)
      : capacity_(capacity), made_(made), guard_(1, "of a connection", made) {}

  IoResult read(std::span<char> buffer) {
    for (Hold hold(*this);; await_change(hold, read_deadline_)) {
      if (reader_closed_) return {0, IoStatus::closed};
      if (has_passed(read_deadline_)) return {0, IoStatus::timed_out};
      if (buffer.empty()) return {};
      if (!buffered_.empty() || !offered_.empty()) return {take(buffer)};
      if (writer_closed_) return {0, IoStatus::end_of_stream};
    }
  }

  IoResult write(std::string_view bytes) {
    Hold hold(*this);
    while (is_writing_ && write_status() == IoStatus::ok) await_change(hold, write_deadline_);
    if (const IoStatus status = write_status(); status != IoStatus::ok) return {0, status};
    is_writing_ = true;
    offered_ = bytes;
    fill_buffer();
    notify();
    IoStatus status = IoStatus::ok;
    while (!offered_.empty() && (status = write_status()) == IoStatus::ok)
      await_change(hold, write_deadline_);
    is_writing_ = false;
    notify();
    return {bytes.size() - std::exchange(offered_, {}).size(), status};
  }

  void close_reader() { change(reader_closed_, true); }
  void close_writer() { change(writer_closed_, true); }
  void set_read_deadline(Time deadline) { change(read_deadline_, deadline); }
  void set_write_deadline(Time deadline) { change(write_deadline_, deadline); }

 private:
  class Hold {
   public:
    explicit Hold(Stream& stream) : guard_(&stream.guard_) { lock(); }
    ~Hold() { unlock(); }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;

    void lock() {
      guard_->send({});
      held_ = true;
    }
    void unlock() {
      if (std::exchange(held_, false)) guard_->recv();
    }

   private:
    const Chan<>* guard_;
    bool held_ = false;
  };

  static bool has_passed(Time deadline) { return deadline != Time::max() && deadline <= Time::clock::now(); }

  [[nodiscard]] IoStatus write_status() const {
    if (writer_closed_) return IoStatus::closed;
    if (reader_closed_) return IoStatus::broken_pipe;
    return has_passed(write_deadline_) ? IoStatus::timed_out : IoStatus::ok;
  }

  void fill_buffer() {
    const std::string_view part = offered_.substr(0, capacity_ - buffered_.size());
    buffered_.insert(buffered_.end(), part.begin(), part.end());
    offered_.remove_prefix(part.size());
  }

  std::size_t take(std::span<char> buffer) {
    const std::size_t old = std::min(buffer.size(), buffered_.size());
    std::copy_n(buffered_.begin(), old, buffer.begin());
    buffered_.erase(buffered_.begin(), buffered_.begin() + static_cast<std::ptrdiff_t>(old));
    const std::size_t fresh = offered_.copy(buffer.data() + old, buffer.size() - old);
    offered_.remove_prefix(fresh);
    fill_buffer();
    notify();
    return old + fresh;
  }

  template <class Value>
  void change(Value& member, Value value) {
    const Hold hold(*this);
    member = value;
    notify();
  }

  void notify() {
    if (changed_) std::exchange(changed_, Chan<>::nil()).close();
  }

  void await_change(Hold& hold, Time deadline) {
    if (!changed_) {
      changed_ = Chan<>(0, "of a connection", made_);
      changed_.core()->home = guard_.core()->home;  // Whichever side the caller is on.
    }
    const Chan<> changed = changed_;
    const Chan<Time> timeout =
        deadline == Time::max() ? Chan<Time>::nil() : after(deadline - Time::clock::now(), made_);
    hold.unlock();
    select(on_recv(changed), on_recv(timeout));
    hold.lock();
  }

  std::size_t capacity_;
  Location made_;
  Chan<> guard_;
  Chan<> changed_ = Chan<>::nil();
  std::deque<char> buffered_;
  std::string_view offered_;  ///< What the waiting writer has left.
  bool is_writing_ = false;
  bool reader_closed_ = false;
  bool writer_closed_ = false;
  Time read_deadline_ = Time::max();
  Time write_deadline_ = Time::max();
};

Connection::Connection(std::shared_ptr<Stream> in, std::shared_ptr<Stream> out)
    : in_(std::move(in)), out_(std::move(out)) {}

std::pair<Connection, Connection> Connection::pair(std::size_t capacity, const Location& made) {
  const auto there = std::make_shared<Stream>(capacity, made);
  const auto back = std::make_shared<Stream>(capacity, made);
  return {Connection(back, there), Connection(there, back)};
}

// Each call has its own copy of the handle, since what it wakes may destroy the caller's.

IoResult Connection::read(std::span<char> buffer) const { return Connection(*this).in_->read(buffer); }

IoResult Connection::write(std::string_view bytes) const { return Connection(*this).out_->write(bytes); }

void Connection::close() const {
  const Connection own = *this;
  own.in_->close_reader();
  own.out_->close_writer();
}

void Connection::close_write() const { Connection(*this).out_->close_writer(); }

void Connection::set_deadline(Time deadline) const {
  const Connection own = *this;
  own.in_->set_read_deadline(deadline);
  own.out_->set_write_deadline(deadline);
}

void Connection::set_read_deadline(Time deadline) const {
  Connection(*this).in_->set_read_deadline(deadline);
}

void Connection::set_write_deadline(Time deadline) const {
  Connection(*this).out_->set_write_deadline(deadline);
}

}  // namespace reweave
