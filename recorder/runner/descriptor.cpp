#include "recorder/runner/descriptor.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "recorder/model/error.h"

namespace reweave::recorder {
namespace {

std::string read_at(const Descriptor& file, std::size_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  const long read = pread(file.number(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(static_cast<std::size_t>(checked(read, "read the program's output")));
  return bytes;
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string Descriptor::path() const { return fmt::format("/proc/{}/fd/{}", getpid(), number_); }

int checked(long result, std::string_view action) {
  if (result < 0) throw Error(fmt::format("cannot {}: {}", action, std::generic_category().message(errno)));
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
  const auto size = static_cast<std::size_t>(lseek(file.number(), 0, SEEK_END));
  if (size <= most) return read_at(file, 0, size);
  return read_at(file, 0, most / 2) + fmt::format("\n[{} bytes left out]\n", size - most) +
         read_at(file, size - most / 2, most / 2);
}

}  // namespace reweave::recorder
