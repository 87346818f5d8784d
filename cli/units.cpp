#include "cli/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>

#include "recorder/model/error.h"

namespace reweave::cli {
namespace {

using std::chrono::sys_seconds;

struct Quantity {
  double number;
  std::string unit;
};

std::optional<Quantity> split(const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [rest, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(number) || number < 0) return std::nullopt;
  return Quantity{number, {std::find_if(rest, end, [](char c) { return c != ' '; }), end}};
}

std::optional<sys_seconds> parse_age(const std::string& text) {
  static constexpr std::array<std::pair<std::string_view, double>, 6> kUnits = {
      {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86'400}, {"w", 7 * 86'400}, {"y", 365.25 * 86'400}}};
  const std::optional<Quantity> age = split(text);
  for (const auto& [unit, length] : kUnits) {
    if (!age || age->unit != unit) continue;
    // Rounded up, so that everything stored so far is older than "0s".
    const sys_seconds now = std::chrono::ceil<std::chrono::seconds>(std::chrono::system_clock::now());
    const auto since_1970 = static_cast<double>(now.time_since_epoch().count());
    return now - std::chrono::seconds{std::llround(std::min(age->number * length, since_1970))};
  }
  return std::nullopt;
}

std::optional<sys_seconds> parse_date(std::string text) {
  std::ranges::replace(text, 'T', ' ');
  for (const char* form : {"%F", "%F %R", "%F %T", "%F %R%z", "%F %T%z"}) {
    std::tm parts{};
    const char* const rest = ::strptime(text.c_str(), form, &parts);
    if (rest == nullptr || *rest != '\0') continue;
    const auto date = std::chrono::year{parts.tm_year + 1900} / (parts.tm_mon + 1) / parts.tm_mday;
    // An earlier year is a date in some other order, such as 01-02-24.
    if (!date.ok() || date.year() < std::chrono::year{1970}) break;
    return std::chrono::sys_days{date} + std::chrono::hours{parts.tm_hour} +
           std::chrono::minutes{parts.tm_min} + std::chrono::seconds{parts.tm_sec - parts.tm_gmtoff};
  }
  return std::nullopt;
}

}  // namespace

sys_seconds parse_moment(std::string_view option, const std::string& text) {
  if (const auto moment = parse_age(text)) return *moment;
  if (const auto moment = parse_date(text)) return *moment;
  throw recorder::Error(
      fmt::format("{}: '{}' is neither a date such as 2025-01-31 nor an age such as 30d", option, text));
}

std::uint64_t parse_size(std::string_view option, const std::string& text) {
  if (std::optional<Quantity> size = split(text)) {
    for (char& letter : size->unit)
      letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    for (const std::string prefix : {"", "K", "M", "G", "T"}) {
      if (size->unit == prefix || size->unit == prefix + "B" || size->unit == prefix + "IB") {
        return static_cast<std::uint64_t>(std::min(size->number, 0x1p62));
      }
      size->number *= 1024;
    }
  }
  throw recorder::Error(fmt::format("{}: '{}' is not a size such as 500M or 2G", option, text));
}

std::string format_moment(sys_seconds moment) {
  const auto day = std::chrono::floor<std::chrono::days>(moment);
  const std::chrono::year_month_day date{day};
  const std::chrono::hh_mm_ss time{moment - day};
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     time.hours().count(), time.minutes().count(), time.seconds().count());
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  double number = static_cast<double>(bytes) / 1024;
  std::string_view prefixes = "KMGT";
  for (; number >= 1024 && prefixes.size() > 1; prefixes.remove_prefix(1)) number /= 1024;
  return fmt::format("{:.1f} {}iB", number, prefixes.front());
}

}  // namespace reweave::cli
