#include "replay/triage/excerpt.h"

#include <fmt/format.h>

#include <map>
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
    // Beyond these is code that may not have been compiled.
    if (line.starts_with("#el") || line.starts_with(direction > 0 ? "#if" : "#endif")) break;
    const bool is_filler = line.starts_with('#') || line.starts_with("//") ||
                           line.find_first_not_of("{}(); ") == std::string::npos;
    if (!is_filler) return index;
  }
  return std::nullopt;
}

}  // namespace

std::string excerpt_around(std::span<const report::Frame> places) {
  std::map<std::pair<std::string, std::size_t>, std::string> shown;
  for (const report::Frame& place : places) {
    if (place.source.empty()) continue;
    const std::vector<std::string> lines = recorder::read_source(place.file);
    const std::size_t own = place.line - 1;
    if (own >= lines.size() || lines[own] != place.source) continue;
    const std::string file = place.where.substr(0, place.where.rfind(':'));
    for (const auto index : {neighbour(lines, own, -1), neighbour(lines, own, 1)}) {
      if (index)
        shown.try_emplace({place.file, *index},
                          fmt::format("  {}:{}  {}\n", file, *index + 1, lines[*index]));
    }
    shown[{place.file, own}] = fmt::format("> {}  {}\n", place.where, place.source);
  }
  std::string text;
  for (const auto& [key, line] : shown) text += line;
  return text;
}

}  // namespace reweave::replay
