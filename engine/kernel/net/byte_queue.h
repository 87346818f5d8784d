// The bytes in flight in one direction of a connection.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <span>

namespace reweave::engine {

/// Its bytes are contiguous. It holds memory only while it has some, and passes that on to other queues.
class ByteQueue {
 public:
  [[nodiscard]] std::size_t size() const { return end_ - begin_; }
  [[nodiscard]] std::span<char> bytes() const { return buffer_.subspan(begin_, size()); }

  /// Room for `count` more, which grow() then adds.
  std::span<char> reserve(std::size_t count);
  void grow(std::size_t count) { end_ += count; }

  void drop_front(std::size_t count);
  void drop_back(std::size_t count);

 private:
  void release_if_empty();

  std::span<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

// These copy until either side is used up, and return the count, or -EFAULT for a bad buffer.
long copy_from_program(std::span<char> to, std::span<const iovec> from);
long copy_to_program(std::span<char> from, std::span<const iovec> to);

}  // namespace reweave::engine
