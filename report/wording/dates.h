// Dates as ISO 8601 writes them, such as 2000-01-01T00:00:00Z.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace reweave::report {

/// `time` is counted from 1970.
std::string date_text(std::chrono::seconds time);

/// Takes a day, which begins at midnight UTC, or a day and a time. The time is in UTC unless an offset
/// follows it. Gives nothing for any other text, or a date at which a run cannot start.
std::optional<std::chrono::seconds> parse_start_time(std::string_view text);

/// What parse_start_time takes, for an error's message.
inline constexpr std::string_view kStartTimeHint =
    "a date from 1970 to 2199, such as 2000-01-01 or 2000-01-01T12:30:00Z";

}  // namespace reweave::report
