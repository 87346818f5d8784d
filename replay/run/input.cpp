#include "replay/run/input.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "recorder/model/error.h"
#include "replay/run/interrupt.h"

namespace reweave::replay {
namespace {

using Rest = StandardInput::Rest;

constexpr std::size_t kInputChunkBytes = 1 << 16;

void check_input_size(std::uint64_t size) {
  if (size <= kMaxInputBytes) return;
  throw recorder::Error(
      fmt::format("standard input is over the limit of {} MiB; have the program open the file by name",
                  kMaxInputBytes >> 20));
}

bool is_null_device(const struct stat& file) {
  struct stat null{};
  return S_ISCHR(file.st_mode) && stat("/dev/null", &null) == 0 && file.st_rdev == null.st_rdev;
}

/// Like read, but the bytes stay where they are. Fails for what is neither a pipe nor a socket.
long peek_at(const Descriptor& source, std::span<char> buffer) {
  const long size = recv(source.number(), buffer.data(), buffer.size(), MSG_PEEK | MSG_DONTWAIT);
  std::array<int, 2> ends{};
  if (size >= 0 || errno != ENOTSOCK || pipe2(ends.data(), O_CLOEXEC) != 0) return size;
  const Descriptor reader(ends[0]);
  const Descriptor writer(ends[1]);
  const long copied = tee(source.number(), writer.number(), buffer.size(), SPLICE_F_NONBLOCK);
  return copied > 0 ? read(reader.number(), buffer.data(), buffer.size()) : copied;
}

}  // namespace

InputCopy::InputCopy(const recorder::Input& input) : is_pipe_(input.is_pipe || !input.ended) {
  check_input_size(input.bytes.size());
  if (is_pipe_) {
    bytes_ = input.bytes + std::string(std::min<std::uint64_t>(input.unread, 1), '\0');
    rest_ = input.ended ? Rest::end_of_file : Rest::silence;
    return;
  }
  checked(pwrite(file_.number(), input.bytes.data(), input.bytes.size(), 0), "copy standard input");
  checked(ftruncate(file_.number(), static_cast<off_t>(input.bytes.size() + input.unread)),
          "copy standard input");
}

InputCopy::InputCopy(Descriptor source, Nanoseconds patience) : patience_(patience) {
  struct stat file{};
  if (fstat(source.number(), &file) != 0 || is_null_device(file) || S_ISDIR(file.st_mode)) return;
  source_ = std::move(source);
  is_pipe_ = !S_ISREG(file.st_mode);
  if (is_pipe_) {
    rest_ = isatty(source_.number()) != 0 ? Rest::silence : Rest::unknown;
    return;
  }
  // Past the limit the copy is a hole, and note_use refuses a run that gets there.
  off_t offset = start_ = lseek(source_.number(), 0, SEEK_CUR);
  const off_t end = start_ + static_cast<off_t>(kMaxInputBytes);
  while (offset < end &&
         sendfile(file_.number(), source_.number(), &offset, static_cast<std::size_t>(end - offset)) > 0) {
  }
  checked(ftruncate(file_.number(), std::max(file.st_size, offset) - start_), "copy standard input");
}

Descriptor InputCopy::open() const {
  return Descriptor(
      checked(::open(file_.path().c_str(), O_RDONLY | O_CLOEXEC), "open the copy of the input"));
}

void InputCopy::supply(StandardInput& lane) const {
  lane.is_pipe = is_pipe_;
  lane.bytes.size = std::min<std::uint64_t>(lane.bytes.size, bytes_.size());
  lane.bytes.append(std::string_view(bytes_).substr(lane.bytes.size));
  lane.rest = rest_;
}

void InputCopy::answer(StandardInput& lane) {
  const std::uint64_t wanted = lane.wanted;
  if (wanted > bytes_.size() && rest_ == Rest::unknown) {
    take(lane.demand == StandardInput::Demand::read ? wanted : std::min(lane.read, wanted));
    if (wanted > bytes_.size() && rest_ == Rest::unknown)
      peek(lane.demand == StandardInput::Demand::poll ? patience_ : Nanoseconds::zero());
  }
  supply(lane);
  lane.request = StandardInput::Request::none;
  syscall(SYS_futex, &lane.request, FUTEX_WAKE, 1);
}

void InputCopy::note_use(const StandardInput& lane) {
  if (!is_pipe_) check_input_size(std::min<std::uint64_t>(lane.read, size_of(file_)));
  furthest_ = std::max(furthest_, lane.offset);
}

void InputCopy::release() {
  if (source_.number() < 0 || furthest_ == 0) return;
  if (is_pipe_) {
    take(std::min<std::uint64_t>(furthest_, bytes_.size()));
  } else {
    lseek(source_.number(), start_ + static_cast<off_t>(furthest_), SEEK_SET);
  }
}

recorder::Input InputCopy::read_up_to(std::uint64_t size) const {
  if (!is_pipe_) {
    size = std::min<std::uint64_t>(size, size_of(file_));
    return {.bytes = read_at(file_, 0, size), .unread = size_of(file_) - size};
  }
  // A poll shows whether there is more, and nothing shows how much.
  const bool has_more = size < bytes_.size();
  const bool ended = !has_more && rest_ == Rest::end_of_file;
  return {.bytes = bytes_.substr(0, size), .ended = ended, .is_pipe = ended, .unread = has_more ? 1U : 0U};
}

/// Notes silence, unless there is no patience at all.
bool InputCopy::is_readable(Nanoseconds patience) {
  constexpr std::chrono::milliseconds kSlice{100};
  for (Nanoseconds left = patience;; left -= kSlice) {
    pollfd input{source_.number(), POLLIN, 0};
    const timespec timeout{0, std::min<Nanoseconds>(left, kSlice).count()};
    if (ppoll(&input, 1, &timeout, nullptr) > 0) return true;
    if (left <= kSlice) break;
    if (interrupted()) throw Interrupted();
  }
  if (patience != Nanoseconds::zero()) rest_ = Rest::silence;
  return false;
}

void InputCopy::take(std::uint64_t size) {
  std::array<char, kInputChunkBytes> buffer{};
  while (taken_ < size && is_readable(patience_)) {
    const long count = read(source_.number(), buffer.data(), std::min(size - taken_, buffer.size()));
    if (count < 0 && errno == EAGAIN) continue;
    if (checked(count, "read standard input") == 0) {
      rest_ = Rest::end_of_file;
      return;
    }
    store(taken_, {buffer.data(), static_cast<std::size_t>(count)});
    taken_ += static_cast<std::uint64_t>(count);
  }
}

void InputCopy::peek(Nanoseconds patience) {
  if (!is_readable(patience)) return;
  pollfd writers{source_.number(), POLLRDHUP, 0};
  const bool has_ended = poll(&writers, 1, 0) > 0;
  std::array<char, kInputChunkBytes> buffer{};
  const long count = peek_at(source_, buffer);
  if (count < 0) return take(patience != Nanoseconds::zero() ? taken_ + 1 : 0);
  store(taken_, {buffer.data(), static_cast<std::size_t>(count)});
  if (count == 0 || (has_ended && count < std::ssize(buffer))) rest_ = Rest::end_of_file;
}

void InputCopy::store(std::uint64_t offset, std::string_view more) {
  check_input_size(offset + more.size());
  bytes_.replace(offset, more.size(), more);
}

}  // namespace reweave::replay
