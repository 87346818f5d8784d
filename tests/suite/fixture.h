#pragma once

#include <map>
#include <sstream>

#include "tests/support/cli.h"

namespace reweave::test {

using ::testing::HasSubstr;
using ::testing::Not;

class SuiteFixture : public CliTest {
 protected:
  using Tests = std::map<std::string, nlohmann::json>;

  /// `reweave suite` with a small budget.
  static Words with_budget(const Words& rest) {
    Words words{"--seed", "1", "--runs", "40"};
    words.insert(words.end(), rest.begin(), rest.end());
    return words;
  }
  [[nodiscard]] Result suite(const Words& rest) const { return cli("suite", with_budget(rest)); }

  static Tests tests_in(const Result& result) {
    Tests tests;
    for (const nlohmann::json& test : result["tests"]) tests[test["name"]] = test;
    return tests;
  }

  static std::map<std::string, std::string> statuses_in(const Result& result) {
    std::map<std::string, std::string> statuses;
    for (const auto& [name, test] : tests_in(result)) statuses[name] = test["status"];
    return statuses;
  }

  /// Such as "with_gtest.cpp:8": the first line of one of this area's programs that has `text`.
  static std::string place_of(const std::string& file, const std::string& text) {
    std::istringstream lines(read_file(REWEAVE_SOURCE_DIR "/tests/suite/programs/" + file));
    int number = 1;
    for (std::string line; std::getline(lines, line) && line.find(text) == std::string::npos;) ++number;
    return file + ":" + std::to_string(number);
  }

  void expect_replay(const nlohmann::json& test) const {
    const Result replayed = cli("replay", {test["id"]});
    EXPECT_EQ(replayed["exact"], true) << replayed;
    EXPECT_EQ(replayed["verdict"], test["verdict"]);
    EXPECT_EQ(replayed["cause"], test["cause"]);
  }
};

}  // namespace reweave::test
