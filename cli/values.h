// The values of flags. Each function throws recorder::Error, naming `option`.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "engine/protocol/ids.h"

namespace reweave::cli {

std::uint64_t parse_count(std::string_view option, std::string_view text, std::uint64_t least,
                          std::uint64_t most = ~std::uint64_t{0});

/// A number with a unit from ns to d, such as "30s" or "1.5h". A bare number is in seconds.
Nanoseconds parse_duration(std::string_view option, std::string_view text);

/// The index of `text` in `names`.
std::size_t parse_name(std::string_view option, std::string_view text,
                       std::span<const std::string_view> names);

}  // namespace reweave::cli
