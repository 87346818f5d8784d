// An in-memory duplex connection, for bringing a collaborator on the network into a bubble.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "reweave/detail/base.h"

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
class REWEAVE_API Connection {
 public:
  /// Two ends. Each direction holds up to `capacity` unread bytes. With 0, a write waits until it has been
  /// read, as with Go's net.Pipe.
  [[nodiscard]] static std::pair<Connection, Connection> pair(std::size_t capacity = std::size_t{64} << 10,
                                                              const Location& made = Location::here());

  /// Waits for at least one byte, unless `buffer` is empty.
  [[nodiscard]] IoResult read(std::span<char> buffer) const;

  /// Waits until all of `bytes` are taken. Two writes never interleave.
  IoResult write(std::string_view bytes) const;  // NOLINT(modernize-use-nodiscard)

  /// Ends the waiting calls on both ends. The peer can still read what was written.
  void close() const;
  /// The peer's reads come to the end of the stream, and it can still write.
  void close_write() const;

  /// These apply to calls that are already waiting as well. Time::max() is no deadline.
  void set_deadline(Time deadline) const;
  void set_read_deadline(Time deadline) const;
  void set_write_deadline(Time deadline) const;

 private:
  class Stream;

  Connection(std::shared_ptr<Stream> in, std::shared_ptr<Stream> out);

  std::shared_ptr<Stream> in_;
  std::shared_ptr<Stream> out_;
};

}  // namespace reweave
