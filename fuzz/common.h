// What the fuzzers share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "recorder/model/recording.h"

namespace reweave::fuzz {

inline std::string_view bytes_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// message_fuzzer's input is a recording's messages with this between them, which mutation leaves usable
/// where it would not leave a length so.
inline constexpr std::string_view kSeparator = "\xf5\xf6\xf7\xf8";

/// Does with an accepted recording what `import`, `show` and `export` do. Aborts unless it can be stored and
/// read back the same, and its report is free of terminal control characters.
void use(const recorder::Recording& recording);

}  // namespace reweave::fuzz
