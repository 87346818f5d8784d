#include "recorder/symbols/source_file.h"

#include <algorithm>
#include <fstream>
#include <string_view>

namespace reweave::recorder {
namespace {

/// Generated source can have enormous lines, and a report shows only their start.
constexpr std::size_t kMaxLineLength = 200;

std::string trimmed(std::string_view line) {
  if (constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf"; line.starts_with(kByteOrderMark)) {
    line.remove_prefix(kByteOrderMark.size());
  }
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  return std::string(line.substr(0, std::min(line.find_last_not_of(" \t\r") + 1, kMaxLineLength)));
}

}  // namespace

std::vector<std::string> read_source(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream source(path);
  for (std::string line; std::getline(source, line);) lines.push_back(trimmed(line));
  return lines;
}

std::size_t start_of_call(const std::vector<std::string>& lines, std::size_t index) {
  constexpr std::size_t kLongestCall = 200;
  const std::string& last = lines[index];
  if (!last.starts_with("})") && !last.starts_with("}}") && !last.starts_with("},")) return index;
  std::ptrdiff_t unopened = 0;
  for (std::size_t back = 0; back <= std::min(index, kLongestCall); ++back) {
    const std::string& line = lines[index - back];
    const std::string_view code = std::string_view(line).substr(0, line.find("//"));
    unopened += std::ranges::count(code, '}') - std::ranges::count(code, '{');
    if (unopened <= 0) return index - back;
  }
  return index;
}

}  // namespace reweave::recorder
