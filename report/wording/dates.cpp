#include "report/wording/dates.h"

#include <array>
#include <ctime>

#include "engine/protocol/settings.h"

namespace reweave::report {

std::string date_text(std::chrono::seconds time) {
  const std::time_t seconds = time.count();
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&seconds, &parts))};
}

std::optional<std::chrono::seconds> parse_start_time(std::string_view text) {
  const std::string whole(text);
  for (const char* format : {"%F", "%FT%T", "%FT%T%z", "%F %T", "%F %T%z"}) {
    std::tm parts{};
    if (strptime(whole.c_str(), format, &parts) != whole.c_str() + whole.size()) continue;
    const int day = parts.tm_mday;
    const long offset = parts.tm_gmtoff;
    const std::chrono::seconds time(timegm(&parts) - offset);
    // timegm turns 30 February into a day in March.
    if (parts.tm_mday == day && time.count() >= 0 && time < kLatestStart) return time;
  }
  return std::nullopt;
}

}  // namespace reweave::report
