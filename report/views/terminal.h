// Text for a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/report.h"

namespace reweave::report {

enum class Ink : std::uint8_t { plain, strong, faint, alarm, good, place };

/// `text` must be printable already.
std::string paint(const Style& style, Ink ink, std::string_view text);

/// `text` made printable, and cut with "..." if it has more than `width` characters.
std::string clipped(std::string_view text, std::size_t width);

/// The number of characters in printable text.
std::size_t length_of(std::string_view text);

/// The lines of any text, each made printable.
std::vector<std::string> printable_lines(std::string_view text);

}  // namespace reweave::report
