#include "recorder/archive/frame.h"

#include <xxhash.h>
#include <zstd.h>

#include <bit>
#include <cstring>
#include <memory>

namespace reweave::recorder {
namespace {

static_assert(std::endian::native == std::endian::little, "stored numbers are copied as they are");

struct Header {
  std::uint64_t checksum;  ///< Of the rest of the header and the payload.
  std::uint32_t stored_size;
  std::uint32_t message_size;  ///< Equal to `stored_size` if the payload is not compressed.
};
static_assert(sizeof(Header) == 16);

/// Higher levels save a tenth of the space, and take several times as long on a campaign's path.
constexpr int kCompressionLevel = 1;

/// Zstandard's densest block repeats one byte 128 Ki times, and takes four bytes.
constexpr std::uint64_t kBestRatio = ZSTD_BLOCKSIZE_MAX / 4;

// Setting a context up costs more than a short run's message does, so each thread keeps its own.
ZSTD_CCtx* compressor() {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  return context.get();
}

ZSTD_DCtx* decompressor() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return context.get();
}

}  // namespace

std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

void append_frame(std::string& out, std::string_view message, const Limit& limit, Compress compress) {
  limit.check(message.size());
  const std::size_t start = out.size();
  out.resize(start + sizeof(Header) + message.size());
  char* const payload = out.data() + start + sizeof(Header);

  std::size_t stored = message.size();
  if (compress == Compress::yes && !message.empty()) {
    // With a byte less room than the message takes, compression fails unless it helps.
    const std::size_t result = ZSTD_compressCCtx(compressor(), payload, message.size() - 1, message.data(),
                                                 message.size(), kCompressionLevel);
    if (ZSTD_isError(result) == 0) stored = result;
  }
  if (stored == message.size()) message.copy(payload, stored);
  out.resize(start + sizeof(Header) + stored);

  Header header{0, static_cast<std::uint32_t>(stored), static_cast<std::uint32_t>(message.size())};
  std::memcpy(out.data() + start, &header, sizeof header);
  header.checksum = hash_bytes(std::string_view(out).substr(start + sizeof header.checksum));
  std::memcpy(out.data() + start, &header, sizeof header);
}

FrameReader::FrameReader(std::string_view frames) : rest_(frames) {
  limit::kStoredBytes.check(frames.size());
}

std::uint64_t FrameReader::capacity() const { return rest_.size() * kBestRatio; }

std::string_view FrameReader::next(const Limit& limit) {
  Header header{};
  if (rest_.size() < sizeof header) throw Damaged("it is cut short");
  std::memcpy(&header, rest_.data(), sizeof header);
  if (header.stored_size > rest_.size() - sizeof header) throw Damaged("it is cut short");
  const std::string_view frame = rest_.substr(0, sizeof header + header.stored_size);
  if (hash_bytes(frame.substr(sizeof header.checksum)) != header.checksum) {
    throw Damaged("a checksum does not match");
  }
  limit.check(header.message_size);
  rest_.remove_prefix(frame.size());

  const std::string_view payload = frame.substr(sizeof header);
  if (header.stored_size == header.message_size) return payload;
  if (header.message_size > payload.size() * kBestRatio) throw Damaged("it states an impossible size");
  buffer_.resize(header.message_size);
  if (ZSTD_decompressDCtx(decompressor(), buffer_.data(), buffer_.size(), payload.data(), payload.size()) !=
      buffer_.size()) {
    throw Damaged("it cannot be decompressed");
  }
  return buffer_;
}

}  // namespace reweave::recorder
