#include "recorder/archive/limits.h"

#include <fmt/format.h>

namespace reweave::recorder {

void Limit::check(std::uint64_t amount) const {
  if (amount > most) throw Damaged(fmt::format("it has {} {}, and the limit is {}", amount, what, most));
}

void check_format_version(std::uint64_t version, std::string_view source) {
  if (version == 0) throw Error(fmt::format("{} is damaged: it has no format version", source));
  if (version > kFormatVersion) {
    throw Error(fmt::format("{} has format version {}, and this reweave reads up to {}: use a newer release",
                            source, version, kFormatVersion));
  }
}

}  // namespace reweave::recorder
