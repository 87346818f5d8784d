#include "replay/run/descriptor.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <system_error>

#include "recorder/model/error.h"

namespace reweave::replay {

std::size_t size_of(const Descriptor& file) {
  struct stat status{};
  checked(fstat(file.number(), &status), "read the program's output");
  return static_cast<std::size_t>(status.st_size);
}

std::string read_at(const Descriptor& file, std::size_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  std::size_t done = 0;
  for (long count = 1; done < size && count != 0; done += static_cast<std::size_t>(count)) {
    count = checked(pread(file.number(), &bytes[done], std::min<std::size_t>(size - done, INT_MAX / 2),
                          static_cast<off_t>(offset + done)),
                    "read the program's input or output");
  }
  bytes.resize(done);
  return bytes;
}

Descriptor duplicate(int number) { return Descriptor(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)); }

bool is_same_file(const Descriptor& first, const Descriptor& second) {
  struct stat one{};
  struct stat other{};
  return fstat(first.number(), &one) == 0 && fstat(second.number(), &other) == 0 &&
         one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string Descriptor::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), number_); }

int checked(long result, std::string_view action) {
  if (result < 0)
    throw recorder::Error(fmt::format("cannot {}: {}", action, std::generic_category().message(errno)));
  return static_cast<int>(result);
}

Descriptor memory_file(const char* name) {
  return Descriptor(checked(memfd_create(name, MFD_CLOEXEC), "make a file in memory"));
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string read_ends(const Descriptor& file, std::size_t most) {
  const auto size = size_of(file);
  if (size <= most) return read_at(file, 0, size);
  return read_at(file, 0, most / 2) + fmt::format("\n[{} bytes left out]\n", size - most) +
         read_at(file, size - most / 2, most / 2);
}

}  // namespace reweave::replay
