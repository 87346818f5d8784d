// A frame is a message with its sizes and a checksum, compressed if that makes it smaller. Everything that is
// stored is a sequence of frames, since LMDB and file systems both hand back flipped bits without a word.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "recorder/archive/limits.h"

namespace reweave::recorder {

enum class Compress : bool { no, yes };

/// Throws Damaged if `message` is longer than `limit` allows.
void append_frame(std::string& out, std::string_view message, const Limit& limit,
                  Compress compress = Compress::yes);

/// Reads frames from bytes that nobody vouches for. Throws Damaged.
class FrameReader {
 public:
  explicit FrameReader(std::string_view frames);

  /// The next message, valid until the next call.
  std::string_view next(const Limit& limit);

  [[nodiscard]] bool done() const { return rest_.empty(); }
  /// The most that the remaining messages can add up to.
  [[nodiscard]] std::uint64_t capacity() const;

 private:
  std::string_view rest_;
  std::string buffer_;
};

/// The hash behind checksums, keys and IDs: XXH3, whose output is frozen.
std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed = 0);

}  // namespace reweave::recorder
