// Dates, ages and sizes, as people type and read them.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace reweave::cli {

/// An ISO 8601 date or time, in UTC unless it says otherwise, or an age such as "90m", "12h", "30d" or "2w".
/// Throws recorder::Error, naming `option`.
std::chrono::sys_seconds parse_moment(std::string_view option, const std::string& text);

/// Bytes, or a number of K, M, G or T, which are powers of 1024. Throws likewise.
std::uint64_t parse_size(std::string_view option, const std::string& text);

/// Such as "2025-01-31T18:00:00Z".
std::string format_moment(std::chrono::sys_seconds moment);
/// Such as "1.5 MiB".
std::string format_size(std::uint64_t bytes);

}  // namespace reweave::cli
