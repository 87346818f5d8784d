// The most that a recording may hold. Readers check each limit before they allocate, and the writer checks
// the same ones, so whatever is stored can be read. docs/archive-format.md lists them.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/protocol/settings.h"
#include "recorder/model/error.h"

namespace reweave::recorder {

/// Stored bytes that cannot be what a writer left. The message is a clause, for the caller to place.
class Damaged : public Error {
 public:
  using Error::Error;
};

struct Limit {
  std::string_view what;
  std::uint64_t most;

  /// Throws Damaged if `amount` is past the limit.
  void check(std::uint64_t amount) const;
};

namespace limit {
inline constexpr std::uint64_t kMebi = 1 << 20;

inline constexpr Limit kStoredBytes{"bytes of one recording on disk", 2047 * kMebi};
inline constexpr Limit kSummaryBytes{"bytes of command line and cause", 8 * kMebi};
inline constexpr Limit kMessageBytes{"bytes of input, output, symbols or tables", 1024 * kMebi};
inline constexpr Limit kItems{"arguments, modules, notes or source locations", kMebi};
inline constexpr Limit kColumnEntries{"sites, objects or stack frames", 16 * kMebi};
inline constexpr Limit kTasks{"tasks", 16 * kMebi};
inline constexpr Limit kEventBytes{"bytes of events", 4096 * kMebi};
inline constexpr Limit kChunkEvents{"events in a chunk", 65'536};
inline constexpr Limit kChunkBytes{"bytes in a chunk of events", 2 * kMebi};
}  // namespace limit

/// Throws Error if this release cannot read `version`. `source` names the file or archive.
void check_format_version(std::uint64_t version, std::string_view source);

}  // namespace reweave::recorder
