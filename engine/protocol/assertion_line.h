// The line with which GoogleTest, Catch2, doctest or Boost.Test begins to report a failed assertion.
//
// Frameworks are usually linked statically, so their functions cannot be interposed, and their output is what
// there is to go by. The engine uses this for a bubble, and the supervisor for a whole program.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

namespace reweave {

struct AssertionLine {
  std::string_view file;  ///< Empty if the framework does not know it, as for an exception.
  std::string_view line;
  std::string_view message;  ///< What there is of it on this line.
};

/// Give it the lines of an output in order.
class AssertionMatcher {
 public:
  /// `raw` without colours, and cut if it is long. It lasts until the next call.
  std::string_view plain(std::string_view raw) {
    std::size_t size = 0;
    for (std::size_t at = 0; at < raw.size() && size < buffer_.size(); ++at) {
      if (raw.substr(at).starts_with("\x1b[")) {
        at = std::min(raw.find_first_not_of("0123456789;", at + 2), raw.size());
      } else {
        buffer_[size++] = raw[at];
      }
    }
    return {buffer_.data(), size};
  }

  /// `text` is a plain line.
  std::optional<AssertionLine> match(std::string_view text) {
    has_rule_ = has_rule_ || text.starts_with("========================================");
    if (text == "unknown file: Failure") return AssertionLine{};
    for (std::size_t at = 0; (at = text.find(": ", at)) != std::string_view::npos; at += 2) {
      std::optional<AssertionLine> found = place_in(text.substr(0, at));
      if (!found) continue;
      const std::optional<std::string_view> message = message_in(text.substr(at + 2));
      if (!message) continue;
      found->message = *message;
      return found;
    }
    return std::nullopt;
  }

 private:
  /// "FILE:LINE" or "FILE(LINE)".
  static std::optional<AssertionLine> place_in(std::string_view text) {
    if (text == "unknown location(0)") return AssertionLine{};
    const bool has_brackets = text.ends_with(')');
    text.remove_suffix(has_brackets ? 1 : 0);
    const std::size_t mark = text.find_last_not_of("0123456789");
    if (mark == std::string_view::npos || mark == 0 || mark + 1 == text.size() ||
        text[mark] != (has_brackets ? '(' : ':'))
      return std::nullopt;
    return AssertionLine{.file = text.substr(0, mark), .line = text.substr(mark + 1)};
  }

  [[nodiscard]] std::optional<std::string_view> message_in(std::string_view rest) const {
    if (rest == "Failure" || rest == "FAILED:") return "";                             // GoogleTest, Catch2
    if (rest.starts_with("error: in \"") || rest.starts_with("fatal error: in \"")) {  // Boost.Test
      const std::size_t end = rest.find("\": ");
      return end == std::string_view::npos ? "" : rest.substr(end + 3);
    }
    if (!rest.starts_with("ERROR: ") && !rest.starts_with("FATAL ERROR: ")) return std::nullopt;
    // A logger may write the same as doctest, which first draws a rule, unless it has for this test already.
    const std::string_view message = rest.substr(rest.find(": ") + 2);
    const bool is_doctest = has_rule_ || message.starts_with("CHECK") || message.starts_with("REQUIRE");
    return is_doctest ? std::optional(message) : std::nullopt;
  }

  std::array<char, 2048> buffer_{};
  bool has_rule_ = false;
};

/// Takes the first line off `text`, and returns it without its end.
constexpr std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace reweave
