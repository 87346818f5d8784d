// What all of the public headers need. Nothing in reweave::detail is for users.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "reweave/detail/abi.h"

// Traces tell operations apart by return address, which must be in the user's code even without optimisation.
#define REWEAVE_INLINE __attribute__((always_inline)) inline

namespace reweave {

/// What timers deliver, and deadlines are given in. In a bubble it is virtual.
using Time = std::chrono::steady_clock::time_point;

/// Any std::chrono duration. One too long for 64 bits of nanoseconds becomes "for ever" instead of wrapping.
class Duration {
 public:
  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> length) {  // NOLINT(google-explicit-constructor)
    using Wide = std::chrono::duration<long double, std::nano>;
    if (Wide(length) >= Wide(std::chrono::nanoseconds::max())) {
      value_ = std::chrono::nanoseconds::max();
    } else if (length > length.zero()) {
      value_ = std::chrono::ceil<std::chrono::nanoseconds>(length);
    }
  }

  /// Never negative.
  [[nodiscard]] constexpr std::chrono::nanoseconds value() const { return value_; }

  /// Time::max() if the sum would be beyond it.
  [[nodiscard]] constexpr Time after(Time start) const {
    return start >= Time::max() - value_ ? Time::max() : start + value_;
  }

 private:
  std::chrono::nanoseconds value_{};
};

/// As a default argument, the place of the call. It stands in for std::source_location, which clang 14 lacks.
struct Location {
  const char* file;
  const char* function;
  int line;

  static constexpr Location here(const char* file = __builtin_FILE(),
                                 const char* function = __builtin_FUNCTION(), int line = __builtin_LINE()) {
    return {file, function, line};
  }
};

namespace detail {

constexpr reweave_string to_c(std::string_view text) { return {text.data(), text.size()}; }
constexpr reweave_location to_c(const Location& location) { return {location.file, location.line}; }
constexpr std::int64_t to_c(Duration duration) { return duration.value().count(); }

constexpr std::string_view from_c(reweave_string text) { return {text.data, text.size}; }

}  // namespace detail
}  // namespace reweave
