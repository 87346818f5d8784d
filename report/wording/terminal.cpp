#include "report/wording/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "engine/protocol/ids.h"

namespace reweave::report {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }

}  // namespace

Style style_for(int descriptor) {
  if (isatty(descriptor) == 0) return kLogStyle;
  const char* no_colour = std::getenv("NO_COLOR");  // NOLINT(concurrency-mt-unsafe)
  Style style{.colour = no_colour == nullptr || *no_colour == '\0'};
  if (winsize size{}; ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col != 0)
    style.width = size.ws_col;
  return style;
}

std::string printable(std::string_view text) {
  // fmt writes a C++ string literal. Its quotes go, and so do its escapes of quotes and backslashes.
  const std::string literal = fmt::format("{:?}", text);
  std::string result;
  for (std::size_t at = 1; at + 1 < literal.size(); ++at) {
    if (literal[at] == '\\' && (literal[at + 1] == '\\' || literal[at + 1] == '"')) ++at;
    result += literal[at];
  }
  return result;
}

std::string shell_word(std::string_view word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  std::string quoted = "'";
  for (const char character : word) quoted += character == '\'' ? "'\\''" : std::string(1, character);
  return quoted + "'";
}

std::string paint(const Style& style, Colour ink, std::string_view text) {
  constexpr auto kCodes = std::to_array<std::string_view>({"", "1", "2", "1;31", "1;32", "36"});
  if (!style.colour || ink == Colour::plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(raw(ink)), text);
}

std::size_t length_of(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_character));
}

std::string clipped(std::string_view text, std::size_t width) {
  constexpr std::string_view kMark = "...";
  std::string result = printable(text);
  if (length_of(result) <= width) return result;
  std::size_t end = 0;
  for (std::size_t kept = 0; !starts_character(result[end]) || kept++ + kMark.size() < width;) ++end;
  return result.replace(end, std::string::npos, kMark);
}

std::vector<std::string> printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string line(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.pop_back();
    std::ranges::replace(line, '\t', ' ');
    lines.push_back(printable(line));
  }
  return lines;
}

}  // namespace reweave::report
