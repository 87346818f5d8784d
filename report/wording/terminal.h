// Text for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reweave::report {

struct Style {
  bool colour = false;
  unsigned width = 110;
};

/// For files and pipes. A log is scrolled sideways more easily than a cut line is completed.
inline constexpr Style kLogStyle{.width = 200};

/// Colour only if `descriptor` is a terminal and NO_COLOR is unset or empty.
Style style_for(int descriptor);

/// `word` as a shell reads it back.
std::string shell_word(std::string_view word);

/// `text` with control characters and invalid UTF-8 escaped, so that a terminal shows it as text.
std::string printable(std::string_view text);

enum class Colour : std::uint8_t { plain, strong, faint, alarm, good, place };

/// `text` must be printable already.
std::string paint(const Style& style, Colour ink, std::string_view text);

/// `text` made printable, and cut with "..." if it has more than `width` characters.
std::string clipped(std::string_view text, std::size_t width);

/// The number of characters in printable text.
std::size_t length_of(std::string_view text);

/// The lines of any text, each made printable.
std::vector<std::string> printable_lines(std::string_view text);

}  // namespace reweave::report
