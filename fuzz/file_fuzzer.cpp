// A recording file: its header, lengths, frames and compression.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "fuzz/common.h"
#include "recorder/archive/file.h"
#include "recorder/archive/frame.h"
#include "recorder/archive/recording_file.h"

namespace reweave::fuzz {
namespace {

/// Corrects the checksums of the first recording's frames, as someone who forged a file would.
std::string resealed(std::string bytes) {
  constexpr std::size_t kFirstFrame = 24;
  constexpr std::size_t kFrameHeader = 16;
  std::uint64_t checksum = 0;
  std::uint32_t stored = 0;
  for (std::size_t at = kFirstFrame; at + kFrameHeader <= bytes.size(); at += kFrameHeader + stored) {
    std::memcpy(&stored, &bytes[at + sizeof checksum], sizeof stored);
    checksum = recorder::hash_bytes(
        std::string_view(bytes).substr(at + sizeof checksum, kFrameHeader - sizeof checksum + stored));
    std::memcpy(&bytes[at], &checksum, sizeof checksum);
  }
  return bytes;
}

void read(std::string_view bytes) {
  static const std::string path = "/proc/self/fd/" + std::to_string(::memfd_create("input", MFD_CLOEXEC));
  recorder::File(path, O_WRONLY | O_TRUNC).write(bytes);
  std::vector<recorder::Recording> accepted;
  try {
    recorder::read_recordings(
        path, [&](recorder::Recording recording) { accepted.push_back(std::move(recording)); });
  } catch (const recorder::Error&) {
    return;
  }
  for (const recorder::Recording& recording : accepted) use(recording);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  read(bytes_of(data, size));
  read(resealed(std::string(bytes_of(data, size))));
  return 0;
}

}  // namespace reweave::fuzz
