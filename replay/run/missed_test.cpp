#include "replay/run/missed_test.h"

#include <sstream>

#include "engine/protocol/explore_call.h"
#include "engine/protocol/lane.h"

namespace reweave::replay {
namespace {

/// "cache.cpp:12 #2" becomes "cache.cpp: #2".
std::string without_line(std::string key) {
  const std::size_t colon = key.rfind(':');
  if (colon != std::string::npos)
    key.erase(colon + 1, key.find_first_not_of("0123456789", colon + 1) - colon - 1);
  return key;
}

}  // namespace

std::vector<Variables> other_ways_to_test(const Variables& tried, const std::string& output) {
  std::vector<std::string> skipped;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kSkipNotice)) skipped.push_back(line.substr(kSkipNotice.size()));
  }
  if (skipped.empty() || !tried.contains(kTestVariable)) return {};
  std::vector<Variables> ways{tried};
  ways.back().erase(kSkipVariable);
  const std::string wanted = without_line(tried.at(kTestVariable));
  std::erase_if(skipped, [&](const std::string& key) { return without_line(key) != wanted; });
  if (skipped.size() == 1) ways.emplace_back(tried)[kTestVariable] = skipped.front();
  return ways;
}

}  // namespace reweave::replay
