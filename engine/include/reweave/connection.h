// An in-memory duplex connection, for bringing a collaborator on the network into a bubble.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "reweave/detail/base.h"
#include "reweave/detail/error.h"

namespace reweave {

enum class IoStatus : std::uint8_t {
  ok,
  end_of_stream,  ///< A read: the peer has closed, and all that it wrote has been read.
  broken_pipe,    ///< A write: the peer has closed.
  closed,         ///< This end has been closed.
  timed_out,      ///< The deadline has passed.
};

struct IoResult {
  std::size_t bytes = 0;
  IoStatus status = IoStatus::ok;

  explicit operator bool() const { return status == IoStatus::ok; }
  bool operator==(const IoResult&) const = default;
};

/// One end of a stream of bytes in each direction. It is a handle, and any number of tasks may use it at
/// once. Destroying the last handle does not close it. It is made of channels, so it follows their rules at a
/// bubble's boundary.
class Connection {
 public:
  /// Two ends. Each direction holds up to `capacity` unread bytes. With 0, a write waits until it has been
  /// read, as with Go's net.Pipe.
  [[nodiscard]] static std::pair<Connection, Connection> pair(std::size_t capacity = std::size_t{64} << 10,
                                                              const Location& made = Location::here()) {
    const Stream there = make_stream(capacity, made);
    const Stream back = make_stream(capacity, made);
    return {Connection(back, there), Connection(there, back)};
  }

  /// Waits for at least one byte, unless `buffer` is empty.
  [[nodiscard]] IoResult read(std::span<char> buffer) const {
    reweave_io_result result{};
    detail::throw_if(reweave_stream_read(in_.get(), buffer.data(), buffer.size(), &result));
    return {result.bytes, static_cast<IoStatus>(result.status)};
  }

  /// Waits until all of `bytes` are taken. Two writes never interleave.
  IoResult write(std::string_view bytes) const {  // NOLINT(modernize-use-nodiscard)
    reweave_io_result result{};
    detail::throw_if(reweave_stream_write(out_.get(), detail::to_c(bytes), &result));
    return {result.bytes, static_cast<IoStatus>(result.status)};
  }

  /// Ends the waiting calls on both ends. The peer can still read what was written.
  void close() const { detail::throw_if(reweave_streams_close(in_.get(), out_.get())); }
  /// The peer's reads come to the end of the stream, and it can still write.
  void close_write() const { detail::throw_if(reweave_streams_close(nullptr, out_.get())); }

  /// These apply to calls that are already waiting as well. Time::max() is no deadline.
  void set_deadline(Time deadline) const { set_deadlines(in_.get(), out_.get(), deadline); }
  void set_read_deadline(Time deadline) const { set_deadlines(in_.get(), nullptr, deadline); }
  void set_write_deadline(Time deadline) const { set_deadlines(nullptr, out_.get(), deadline); }

 private:
  using Stream = std::shared_ptr<reweave_stream>;

  Connection(Stream in, Stream out) : in_(std::move(in)), out_(std::move(out)) {}

  static Stream make_stream(std::size_t capacity, const Location& made) {
    reweave_stream* stream = nullptr;
    detail::throw_if(reweave_stream_create(capacity, detail::to_c(made), &stream));
    return {stream, reweave_stream_release};
  }

  static void set_deadlines(reweave_stream* in, reweave_stream* out, Time deadline) {
    detail::throw_if(reweave_streams_set_deadline(in, out, deadline.time_since_epoch().count()));
  }

  Stream in_;
  Stream out_;
};

}  // namespace reweave
