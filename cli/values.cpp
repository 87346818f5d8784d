#include "cli/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "recorder/model/error.h"

namespace reweave::cli {

using recorder::Error;

std::uint64_t parse_count(std::string_view option, std::string_view text, std::uint64_t least,
                          std::uint64_t most) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc() && end == text.end() && count >= least && count <= most) return count;
  throw Error(fmt::format("{} wants a whole number from {} to {}, not \"{}\"", option, least, most, text));
}

Nanoseconds parse_duration(std::string_view option, std::string_view text) {
  static const std::map<std::string_view, double> kUnits{{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3},
                                                         {"s", 1},     {"", 1},      {"m", 60},
                                                         {"min", 60},  {"h", 3600},  {"d", 86'400}};
  constexpr double kYear = 365.0 * 86'400;
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = kUnits.find(std::string_view(end, text.end()));
  const double seconds = error == std::errc() && unit != kUnits.end() ? number * unit->second : 0;
  if (seconds >= 1e-9 && seconds <= kYear)
    return std::chrono::round<Nanoseconds>(std::chrono::duration<double>(seconds));
  throw Error(fmt::format("{} wants a time above zero and up to a year, such as 500ms, 30s or 2h, not \"{}\"",
                          option, text));
}

std::size_t parse_name(std::string_view option, std::string_view text,
                       std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  throw Error(fmt::format("{} wants one of {}, not \"{}\"", option, fmt::join(names, ", "), text));
}

}  // namespace reweave::cli
