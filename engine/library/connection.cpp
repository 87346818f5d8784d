#include "reweave/connection.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <memory>

#include "engine/core/state.h"
#include "engine/library/channel.h"
#include "reweave/select.h"
#include "reweave/timer.h"

namespace reweave::engine {

/// One direction of a connection. It is a monitor made of channels: holding the value in `guard_` is holding
/// the lock, and closing `changed_` notifies all.
class Stream {
 public:
  Stream(std::size_t capacity, const Location& made)
      : capacity_(capacity), made_(made), guard_(1, "of a connection", made) {}

  IoResult read(std::span<char> buffer) {
    for (Lock lock(*this);; await_change(lock, read_deadline_)) {
      if (reader_closed_) return {0, IoStatus::closed};
      if (has_passed(read_deadline_)) return {0, IoStatus::timed_out};
      if (buffer.empty()) return {};
      if (!buffered_.empty() || !unwritten_.empty()) return {take(buffer)};
      if (writer_closed_) return {0, IoStatus::end_of_stream};
    }
  }

  IoResult write(std::string_view bytes) {
    Lock lock(*this);
    while (is_writing_ && write_status() == IoStatus::ok) await_change(lock, write_deadline_);
    if (const IoStatus status = write_status(); status != IoStatus::ok) return {0, status};
    is_writing_ = true;
    unwritten_ = bytes;
    fill_buffer();
    notify();
    IoStatus status = IoStatus::ok;
    while (!unwritten_.empty() && (status = write_status()) == IoStatus::ok)
      await_change(lock, write_deadline_);
    is_writing_ = false;
    notify();
    return {bytes.size() - std::exchange(unwritten_, {}).size(), status};
  }

  void close_reader() { change(reader_closed_, true); }
  void close_writer() { change(writer_closed_, true); }
  void set_read_deadline(Time deadline) { change(read_deadline_, deadline); }
  void set_write_deadline(Time deadline) { change(write_deadline_, deadline); }

 private:
  class Lock {
   public:
    explicit Lock(Stream& stream) : guard_(&stream.guard_) { lock(); }
    ~Lock() { unlock(); }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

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
    const std::string_view part = unwritten_.substr(0, capacity_ - buffered_.size());
    buffered_.insert(buffered_.end(), part.begin(), part.end());
    unwritten_.remove_prefix(part.size());
  }

  std::size_t take(std::span<char> buffer) {
    const std::size_t old = std::min(buffer.size(), buffered_.size());
    std::copy_n(buffered_.begin(), old, buffer.begin());
    buffered_.erase(buffered_.begin(), buffered_.begin() + static_cast<std::ptrdiff_t>(old));
    const std::size_t fresh = unwritten_.copy(buffer.data() + old, buffer.size() - old);
    unwritten_.remove_prefix(fresh);
    fill_buffer();
    notify();
    return old + fresh;
  }

  template <class Value>
  void change(Value& member, Value value) {
    const Lock lock(*this);
    member = value;
    notify();
  }

  void notify() {
    if (changed_) std::exchange(changed_, Chan<>::nil()).close();
  }

  void await_change(Lock& lock, Time deadline) {
    if (!changed_) {
      changed_ = Chan<>(0, "of a connection", made_);
      changed_.handle()->home =
          guard_.handle()->home;  // The connection's side of the boundary, not the caller's.
    }
    const Chan<> changed = changed_;
    const Chan<Time> timeout =
        deadline == Time::max() ? Chan<Time>::nil() : after(deadline - Time::clock::now(), made_);
    lock.unlock();
    reweave::select(on_recv(changed), on_recv(timeout));
    lock.lock();
  }

  std::size_t capacity_;
  Location made_;
  Chan<> guard_;
  Chan<> changed_ = Chan<>::nil();
  std::deque<char> buffered_;
  std::string_view unwritten_;  ///< What the waiting writer has left.
  bool is_writing_ = false;
  bool reader_closed_ = false;
  bool writer_closed_ = false;
  Time read_deadline_ = Time::max();
  Time write_deadline_ = Time::max();
};

}  // namespace reweave::engine

struct reweave_stream : reweave::engine::Stream {
  using Stream::Stream;

  std::atomic<std::uint32_t> references = 1;
};

namespace reweave::engine {
namespace {

struct ReleaseStream {
  void operator()(reweave_stream* stream) const { reweave_stream_release(stream); }
};

/// Each call holds a reference of its own, since a task that it wakes may destroy the caller's handle.
std::unique_ptr<reweave_stream, ReleaseStream> retain_stream(reweave_stream* stream) {
  if (stream != nullptr) stream->references.fetch_add(1, std::memory_order_relaxed);
  return {stream, {}};
}

reweave_io_result to_io_result(IoResult result) { return {result.bytes, raw(result.status)}; }

}  // namespace
}  // namespace reweave::engine

using namespace reweave;
using namespace reweave::engine;

const reweave_error* reweave_stream_create(std::size_t capacity, reweave_location made,
                                           reweave_stream** stream) try {
  *stream = new reweave_stream(capacity, {made.file, "", made.line});
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

void reweave_stream_release(reweave_stream* stream) {
  if (stream->references.fetch_sub(1, std::memory_order_acq_rel) == 1) delete stream;
}

const reweave_error* reweave_stream_read(reweave_stream* stream, char* buffer, std::size_t size,
                                         reweave_io_result* result) try {
  *result = to_io_result(retain_stream(stream)->read({buffer, size}));
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_stream_write(reweave_stream* stream, reweave_string bytes,
                                          reweave_io_result* result) try {
  *result = to_io_result(retain_stream(stream)->write(detail::from_c(bytes)));
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_streams_close(reweave_stream* in, reweave_stream* out) try {
  const auto reader = retain_stream(in);
  const auto writer = retain_stream(out);
  if (reader) reader->close_reader();
  if (writer) writer->close_writer();
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}

const reweave_error* reweave_streams_set_deadline(reweave_stream* in, reweave_stream* out,
                                                  std::int64_t deadline) try {
  const Time time{Nanoseconds(deadline)};
  const auto reader = retain_stream(in);
  const auto writer = retain_stream(out);
  if (reader) reader->set_read_deadline(time);
  if (writer) writer->set_write_deadline(time);
  return nullptr;
} catch (const std::exception& error) {
  return to_c(error);
}
