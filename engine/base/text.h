// Builds a message without the program's heap, which may be broken or locked when one is needed.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <string_view>

namespace reweave::engine {

/// As in `fail(Text("descriptor ", fd, " is closed"))`. What does not fit is dropped.
class Text {
 public:
  template <class... Parts>
  explicit Text(const Parts&... parts) {
    (add(parts), ...);
  }

  void add(std::string_view part) { size_ += part.copy(bytes_.data() + size_, bytes_.size() - size_); }

  template <std::integral Number>
  void add(Number number) {
    std::array<char, 24> digits{};
    add(std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr));
  }

  operator std::string_view() const { return {bytes_.data(), size_}; }  // NOLINT(google-explicit-constructor)

 private:
  std::array<char, 512> bytes_{};
  std::size_t size_ = 0;
};

/// For a path such as /proc/PID/stat. It must leave room in the Text, whose unused bytes are zero.
inline const char* short_path(const Text& text) {
  return std::string_view(text).data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

}  // namespace reweave::engine
