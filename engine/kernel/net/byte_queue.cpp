#include "engine/kernel/net/byte_queue.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

#include "engine/core/state.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {

/// The run's memory is never freed, so buffers are used again.
struct SpareBuffers {
  std::array<Vector<char*>, 64> by_power_of_two;
};

namespace {

constexpr std::size_t kSmallestBuffer = 256;

Vector<char*>& spare_buffers(std::size_t size) {
  return (*this_run().spare_buffers).by_power_of_two[std::countr_zero(size)];
}

std::span<char> take_buffer(std::size_t least) {
  const std::size_t size = std::bit_ceil(std::max(least, kSmallestBuffer));
  Vector<char*>& spare = spare_buffers(size);
  return {spare.empty() ? static_cast<char*>(allocate_for_run(size)) : spare.pop(), size};
}

void give_back(std::span<char> buffer) {
  if (!buffer.empty()) spare_buffers(buffer.size()).push(buffer.data());
}

/// The kernel copies, so that a bad buffer gives an error rather than a crash.
long copy_with_program(long number, std::span<char> own, std::span<const iovec> buffers) {
  const iovec local{own.data(), own.size()};
  const long result =
      raw_syscall(number, raw_syscall(SYS_getpid), &local, 1, buffers.data(), buffers.size(), 0);
  if (result != -EPERM && result != -ENOSYS) return result;
  // Some containers forbid these calls.
  std::size_t done = 0;
  for (const iovec& buffer : buffers) {
    const std::size_t count = std::min(buffer.iov_len, own.size() - done);
    if (count == 0) continue;
    if (number == SYS_process_vm_readv) {
      std::memcpy(&own[done], buffer.iov_base, count);
    } else {
      std::memcpy(buffer.iov_base, &own[done], count);
    }
    done += count;
  }
  return static_cast<long>(done);
}

}  // namespace

std::span<char> ByteQueue::reserve(std::size_t count) {
  if (end_ + count > buffer_.size()) {
    // With as much room again as there are bytes, each byte is moved only a few times.
    const std::span<char> larger = take_buffer(2 * size() + count);
    std::ranges::copy(bytes(), larger.begin());
    give_back(std::exchange(buffer_, larger));
    end_ -= std::exchange(begin_, 0);
  }
  return buffer_.subspan(end_, count);
}

void ByteQueue::drop_front(std::size_t count) {
  begin_ += count;
  release_if_empty();
}

void ByteQueue::drop_back(std::size_t count) {
  end_ -= count;
  release_if_empty();
}

void ByteQueue::release_if_empty() {
  if (size() > 0) return;
  give_back(buffer_);
  *this = {};
}

long copy_from_program(std::span<char> to, std::span<const iovec> from) {
  return copy_with_program(SYS_process_vm_readv, to, from);
}

long copy_to_program(std::span<char> from, std::span<const iovec> to) {
  return copy_with_program(SYS_process_vm_writev, from, to);
}

}  // namespace reweave::engine
