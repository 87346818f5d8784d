// Boost.Test lists its whole tree whatever the filters are, so those are applied here, by its own rules. Its
// DOT form is read, since only that has the labels.
#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "replay/frameworks/test_binary.h"

namespace reweave::replay {
namespace {

/// A suite has a lower number.
constexpr unsigned long kFirstBoostCase = 0x10000;

struct BoostUnit {
  Words path;    ///< Below the master suite.
  Words labels;  ///< With their "@", and with those of its suites.
  bool is_enabled = true;
};

/// A unit is a line such as `tu65536[...,color=green,label="name|file(7)|labels: @slow"];`, and then `tu1 ->
/// tu65536;`.
std::vector<BoostUnit> boost_cases(const std::string& graph) {
  std::map<unsigned long, BoostUnit> suites;
  std::vector<BoostUnit> cases;
  BoostUnit unit;
  for (const std::string& line : split(graph, '\n')) {
    if (!line.starts_with("tu") || line.ends_with("constraint=false];")) continue;
    constexpr std::string_view kLabel = ",label=\"";
    if (const std::size_t label = line.find(kLabel); label != std::string::npos) {
      const Words fields =
          split(line.substr(label + kLabel.size(), line.rfind('"') - label - kLabel.size()), '|');
      if (fields.empty()) continue;
      unit = {.path = {fields.front()}, .is_enabled = line.substr(0, label).ends_with("color=green")};
      if (fields.back().starts_with("labels:")) unit.labels = split(fields.back(), ' ');
    } else if (const std::size_t arrow = line.find(" -> tu"); arrow != std::string::npos) {
      const BoostUnit& parent = suites[std::strtoul(line.c_str() + 2, nullptr, 10)];
      unit.path.insert(unit.path.begin(), parent.path.begin(), parent.path.end());
      unit.labels.insert(unit.labels.end(), parent.labels.begin(), parent.labels.end());
      const unsigned long number = std::strtoul(line.c_str() + line.find("tu", arrow) + 2, nullptr, 10);
      (number < kFirstBoostCase ? suites[number] : cases.emplace_back()) = unit;
    }
  }
  return cases;
}

/// `filter` is a label, or a path whose parts list names with a wildcard at either end.
bool is_selected_by(const BoostUnit& test, const std::string& filter) {
  if (filter.starts_with('@')) return std::ranges::count(test.labels, filter) != 0;
  const Words parts = split(filter, '/');
  if (parts.size() > test.path.size()) return false;
  for (std::size_t depth = 0; depth < parts.size(); ++depth) {
    const auto fits = [&](const std::string& name) {
      return name == test.path[depth] || fnmatch(name.c_str(), test.path[depth].c_str(), FNM_NOESCAPE) == 0;
    };
    if (std::ranges::none_of(split(parts[depth], ','), fits)) return false;
  }
  return true;
}

}  // namespace

std::vector<ListedTest> list_boost_test(const TestBinary& binary) {
  Words own = binary.arguments;
  Words given = take_options(own, {"--run_test", "-t"});
  if (const char* variable = std::getenv("BOOST_TEST_RUN_FILTERS"); variable != nullptr && given.empty())
    given.emplace_back(variable);
  Words filters;
  for (const std::string& list : given) std::ranges::move(split(list, ':'), std::back_inserter(filters));
  const bool has_selector = std::ranges::any_of(
      filters, [](const std::string& filter) { return filter[0] != '!' && filter[0] != '+'; });
  const std::string graph = binary.ask(own, {"--list_content=DOT"});
  if (!has_option(own, "--color_output") && !has_option(own, "-x")) own.emplace_back("--color_output=no");
  // Only this report says that a precondition has skipped the test.
  if (!has_option(own, "--report_level") && !has_option(own, "-r")) own.emplace_back("--report_level=short");

  std::vector<ListedTest> tests;
  for (const BoostUnit& test : boost_cases(graph)) {
    bool is_added = false;
    bool is_removed = false;
    for (const std::string& filter : filters) {
      const bool has_sign = filter[0] == '!' || filter[0] == '+';
      if (is_selected_by(test, filter.substr(has_sign ? 1 : 0)))
        (filter[0] == '!' ? is_removed : is_added) = true;
    }
    if (is_removed || (has_selector && !is_added)) continue;
    std::string name;
    for (const std::string& part : test.path) name += (name.empty() ? "" : "/") + part;
    tests.push_back({name, binary.command(own, {"--run_test=" + name}), !test.is_enabled && !is_added});
  }
  return tests;
}

}  // namespace reweave::replay
