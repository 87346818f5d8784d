// Reads `ctest --show-only=json-v1`, which has added the fixtures that the selected tests need, and has
// turned them into DEPENDS.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "replay/run/native.h"
#include "replay/suite/listing.h"

namespace reweave::replay {
namespace {

using Texts = std::vector<std::string>;

class CtestProperties {
 public:
  explicit CtestProperties(const nlohmann::json& test) {
    for (const nlohmann::json& property : test.value("properties", nlohmann::json::array()))
      values_[property.at("name").get<std::string>()] = property.at("value");
  }

  [[nodiscard]] bool has(const char* name) const { return values_.contains(name); }
  [[nodiscard]] bool is_set(const char* name) const { return values_.value(name, false); }
  [[nodiscard]] Texts list(const char* name) const { return values_.value(name, Texts{}); }
  [[nodiscard]] const nlohmann::json& at(const char* name) const { return values_.at(name); }

 private:
  nlohmann::json values_ = nlohmann::json::object();
};

/// Without a value, the variable is to be removed.
using EnvironmentChanges = std::map<std::string, std::optional<std::string>>;

/// `change` is NAME=OPERATION:VALUE. "reset" goes back to `initial`.
void modify_variable(EnvironmentChanges& changes, const EnvironmentChanges& initial,
                     const std::string& change) {
  const std::size_t equals = change.find('=');
  const std::size_t colon = change.find(':', equals);
  if (colon == std::string::npos) throw recorder::Error("cannot read the ENVIRONMENT_MODIFICATION " + change);
  const std::string name = change.substr(0, equals);
  const std::string operation = change.substr(equals + 1, colon - equals - 1);
  const std::string value = change.substr(colon + 1);
  const char* inherited = std::getenv(name.c_str());
  const std::string old = changes.contains(name) ? changes[name].value_or("")
                          : inherited != nullptr ? inherited
                                                 : "";
  std::string separator;
  if (!old.empty() && operation.starts_with("path_list_")) separator = ":";
  if (!old.empty() && operation.starts_with("cmake_list_")) separator = ";";
  if (operation == "reset") {
    changes.erase(name);
    if (initial.contains(name)) changes[name] = initial.at(name);
  } else if (operation == "unset") {
    changes[name].reset();
  } else if (operation.ends_with("_append")) {
    changes[name] = old + separator + value;
  } else {
    changes[name] = operation.ends_with("_prepend") ? value + separator + old : value;
  }
}

/// A recording keeps no environment, so the test's own goes into its command, where a replay finds it.
Texts with_environment(const Texts& command, const CtestProperties& properties) {
  EnvironmentChanges changes;
  for (const std::string& entry : properties.list("ENVIRONMENT")) {
    const std::size_t equals = entry.find('=');
    changes[entry.substr(0, equals)] =
        equals == std::string::npos ? std::nullopt : std::optional(entry.substr(equals + 1));
  }
  const EnvironmentChanges initial = changes;
  for (const std::string& change : properties.list("ENVIRONMENT_MODIFICATION"))
    modify_variable(changes, initial, change);
  changes.erase("");
  if (changes.empty() || command.empty()) return command;
  if (changes.contains("LD_PRELOAD")) {
    const std::string own = changes["LD_PRELOAD"].value_or("");
    changes["LD_PRELOAD"] = engine_path().native() + (own.empty() ? "" : ":" + own);
  }
  Texts words{locate_program({.command = {"env"}})};
  for (const auto& [name, value] : changes) {
    if (!value) words.push_back("--unset=" + name);
  }
  for (const auto& [name, value] : changes) {
    if (value) words.push_back(name + "=" + *value);
  }
  // `env` would take a path with "=" in it for one more variable.
  if (command.front().find('=') != std::string::npos) words.insert(words.end(), {"nice", "-n", "0"});
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

SuiteTest read_ctest_test(const nlohmann::json& listed, const std::filesystem::path& build) {
  const CtestProperties properties(listed);
  SuiteTest test{.name = listed.at("name"), .is_disabled = properties.is_set("DISABLED")};
  Texts command = listed.value("command", Texts{});
  // reweave_discover_tests has put reweave in front of the test's own command.
  if (const auto dashes = std::ranges::find(command, "--");
      dashes != command.end() && dashes - command.begin() >= 2 &&
      std::filesystem::path(command[0]).filename() == "reweave" &&
      (command[1] == "run" || command[1] == "verify")) {
    if (command[1] == "verify") test.pin_files.push_back(command[2]);
    command.erase(command.begin(), dashes + 1);
  }
  test.launch = {.command = with_environment(command, properties),
                 .directory = properties.has("WORKING_DIRECTORY")
                                  ? build / properties.at("WORKING_DIRECTORY").get<std::string>()
                                  : build,
                 .rules = {.will_fail = properties.is_set("WILL_FAIL"),
                           .pass_patterns = properties.list("PASS_REGULAR_EXPRESSION"),
                           .fail_patterns = properties.list("FAIL_REGULAR_EXPRESSION"),
                           .skip_patterns = properties.list("SKIP_REGULAR_EXPRESSION")}};
  if (properties.has("SKIP_RETURN_CODE"))
    test.launch.rules.skip_status = properties.at("SKIP_RETURN_CODE").get<int>();
  if (properties.has("FIXTURES_CLEANUP")) test.role = SuiteTest::Role::clean_up;
  if (properties.has("FIXTURES_SETUP")) test.role = SuiteTest::Role::set_up;
  std::ranges::move(properties.list("RESOURCE_LOCK"), std::inserter(test.locks, test.locks.end()));
  test.is_serial = properties.is_set("RUN_SERIAL");
  if (properties.has("TIMEOUT") && properties.at("TIMEOUT").get<double>() > 0) {
    constexpr double kLongestTimeout = 1e8;
    test.timeout = std::chrono::duration_cast<Nanoseconds>(
        std::chrono::duration<double>(std::min(properties.at("TIMEOUT").get<double>(), kLongestTimeout)));
  }
  for (const std::string& file : properties.list("REQUIRED_FILES"))
    test.required_files.push_back(std::filesystem::path(test.launch.directory) / file);
  return test;
}

void link_ctest_tests(std::vector<SuiteTest>& tests, const nlohmann::json& listing) {
  std::multimap<std::string, std::size_t> by_name;
  std::multimap<std::string, std::size_t> by_fixture;
  for (std::size_t index = 0; index < tests.size(); ++index) {
    by_name.emplace(tests[index].name, index);
    for (const std::string& fixture : CtestProperties(listing[index]).list("FIXTURES_SETUP"))
      by_fixture.emplace(fixture, index);
  }
  const auto look_up = [](const auto& table, const Texts& keys) {
    std::vector<std::size_t> found;
    for (const std::string& key : keys) {
      for (auto [entry, end] = table.equal_range(key); entry != end; ++entry) found.push_back(entry->second);
    }
    return found;
  };
  for (std::size_t index = 0; index < tests.size(); ++index) {
    const CtestProperties properties(listing[index]);
    tests[index].after = look_up(by_name, properties.list("DEPENDS"));
    tests[index].set_ups = look_up(by_fixture, properties.list("FIXTURES_REQUIRED"));
  }
}

}  // namespace

std::vector<SuiteTest> tests_of_ctest(const std::filesystem::path& build,
                                      const std::vector<std::string>& selection) {
  if (std::error_code ignored; !std::filesystem::exists(build / "CTestTestfile.cmake", ignored) &&
                               !std::filesystem::exists(build / "DartTestfile.txt", ignored))
    throw recorder::Error(
        fmt::format("{} is not a build folder with tests: it has no CTestTestfile.cmake", build.native()));
  recorder::Launch launch{.command = {"ctest", "--show-only=json-v1"},
                          .directory = std::filesystem::canonical(build)};
  launch.command.insert(launch.command.end(), selection.begin(), selection.end());
  const CommandEnd end = run_natively(launch, {});
  // Scripts that list the tests may print before and after it.
  const std::size_t begin = end.output.starts_with("{\n") ? 0 : end.output.find("\n{\n");
  const std::size_t close = end.output.rfind("\n}");
  if (end.status != 0 || begin == std::string::npos || close == std::string::npos || close < begin) {
    throw recorder::Error(fmt::format("ctest could not list the tests ({}): {}", describe_status(end.status),
                                      end.output.substr(0, end.output.find('\n'))));
  }
  std::vector<SuiteTest> tests;
  try {
    const nlohmann::json listing =
        nlohmann::json::parse(end.output.substr(begin, close + 2 - begin)).at("tests");
    for (const nlohmann::json& listed : listing) tests.push_back(read_ctest_test(listed, launch.directory));
    link_ctest_tests(tests, listing);
  } catch (const nlohmann::json::exception& error) {
    throw recorder::Error(fmt::format("cannot read ctest's listing: {}", error.what()));
  }
  if (tests.empty()) throw recorder::Error(fmt::format("ctest selects no test in {}", build.native()));
  return tests;
}

}  // namespace reweave::replay
