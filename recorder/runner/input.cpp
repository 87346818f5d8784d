#include "recorder/runner/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "recorder/model/error.h"
#include "recorder/runner/interrupt.h"

namespace reweave::recorder {
namespace {

constexpr std::size_t kMostBytes = std::size_t{256} << 20;

void check_size(std::size_t size) {
  if (size <= kMostBytes) return;
  throw Error(
      fmt::format("standard input is over the limit of {} MiB; have the program open the file by name",
                  kMostBytes >> 20));
}

bool is_null_device(const struct stat& file) {
  struct stat null{};
  return S_ISCHR(file.st_mode) && stat("/dev/null", &null) == 0 && file.st_rdev == null.st_rdev;
}

bool becomes_readable(Nanoseconds patience) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  const timespec timeout{patience.count() / std::nano::den, patience.count() % std::nano::den};
  const int ready = ppoll(&input, 1, &timeout, nullptr);
  if (interrupted()) throw Interrupted();
  return ready != 0;
}

}  // namespace

InputCopy::InputCopy(Input input) : input_(std::move(input)) { publish(); }

InputCopy InputCopy::of_this_process() {
  struct stat file{};
  if (fstat(STDIN_FILENO, &file) != 0 || is_null_device(file)) return InputCopy();
  if (S_ISREG(file.st_mode)) {
    check_size(static_cast<std::size_t>(file.st_size));
    return InputCopy({read_ends(Descriptor(dup(STDIN_FILENO)), kMostBytes)});
  }
  InputCopy copy({.ended = false});
  copy.known_ = isatty(STDIN_FILENO) != 0;
  return copy;
}

void InputCopy::fetch(Nanoseconds patience) {
  if (std::exchange(known_, true)) return;
  std::array<char, 1 << 16> buffer{};
  while (!input_.ended && becomes_readable(patience)) {
    const long size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size < 0 && errno == EAGAIN) continue;
    input_.bytes.append(buffer.data(), static_cast<std::size_t>(checked(size, "read standard input")));
    input_.ended = size == 0;
    check_size(input_.bytes.size());
  }
  if (!input_.ended && input_.bytes.size() > kMaxOpenInputBytes) {
    throw Error("standard input gave over 1 MiB and stayed open; close it, or redirect it from a file");
  }
  publish();
}

InputState InputCopy::state() const {
  if (!known_) return InputState::unknown;
  return input_.ended ? InputState::ended : InputState::open;
}

Descriptor InputCopy::open() const {
  return Descriptor(
      checked(::open(file_.path().c_str(), O_RDONLY | O_CLOEXEC), "open the copy of the input"));
}

void InputCopy::publish() const {
  checked(pwrite(file_.number(), input_.bytes.data(), input_.bytes.size(), 0), "copy standard input");
}

}  // namespace reweave::recorder
