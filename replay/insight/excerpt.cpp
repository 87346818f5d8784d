#include "replay/insight/excerpt.h"

#include <fmt/core.h>

#include <optional>
#include <vector>

#include "recorder/symbols/source_file.h"

namespace reweave::replay {
namespace {

/// The nearest line with a statement, going from `index` by `direction`, unless the paragraph ends first.
std::optional<std::size_t> neighbour(const std::vector<std::string>& lines, std::size_t index,
                                     int direction) {
  constexpr int kReach = 3;
  for (int distance = 0; distance < kReach; ++distance) {
    index += static_cast<std::size_t>(direction);
    if (index >= lines.size() || lines[index].empty()) break;
    const std::string& line = lines[index];
    if (line.starts_with("#if") || line.starts_with("#el")) break;
    const bool is_filler = line.starts_with('#') || line.starts_with("//") ||
                           line.find_first_not_of("{}(); ") == std::string::npos;
    if (!is_filler) return index;
  }
  return std::nullopt;
}

}  // namespace

std::string excerpt_around(const report::Frame& frame) {
  if (frame.source.empty()) return {};
  const std::vector<std::string> lines = recorder::read_source(frame.file);
  const std::size_t own = frame.line - 1;
  if (own >= lines.size() || lines[own] != frame.source) return {};
  const std::string_view file = std::string_view(frame.where).substr(0, frame.where.rfind(':'));
  std::string text;
  for (const auto index : {neighbour(lines, own, -1), std::optional(own), neighbour(lines, own, 1)}) {
    if (index)
      text += fmt::format("{} {}:{}  {}\n", *index == own ? '>' : ' ', file, *index + 1, lines[*index]);
  }
  return text;
}

}  // namespace reweave::replay
