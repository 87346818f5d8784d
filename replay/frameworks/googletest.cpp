// GoogleTest lists each suite as "Suite.", and its tests below that, indented by two spaces.
#include <algorithm>

#include "replay/frameworks/test_binary.h"

namespace reweave::replay {

std::vector<ListedTest> list_googletest(const TestBinary& binary) {
  Words own = binary.arguments;
  take_options(own, {"--gtest_filter"});
  Words for_listing = binary.arguments;
  take_options(for_listing, {"--gtest_output"});  // It would write the listing there.
  const bool runs_disabled = has_option(own, "--gtest_also_run_disabled_tests");

  std::vector<ListedTest> tests;
  std::string suite;
  for (std::string line : split(binary.ask(for_listing, {"--gtest_list_tests"}), '\n')) {
    line.erase(std::min(line.find("  # "), line.size()));
    if (!line.starts_with("  ")) {
      suite = line.ends_with('.') && line.find(' ') == std::string::npos ? line : "";
    } else if (!suite.empty()) {
      const std::string name = suite + line.substr(2);
      std::string pattern = name;
      std::ranges::replace_if(pattern, [](char letter) { return letter == '-' || letter == ':'; }, '?');
      const bool is_disabled = name.starts_with("DISABLED_") ||
                               name.find(".DISABLED_") != std::string::npos ||
                               name.find("/DISABLED_") != std::string::npos;
      tests.push_back(
          {name, binary.command(own, {"--gtest_filter=" + pattern}), is_disabled && !runs_disabled});
    }
  }
  return tests;
}

}  // namespace reweave::replay
