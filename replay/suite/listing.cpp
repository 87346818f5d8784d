#include "replay/suite/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "replay/frameworks/framework.h"

namespace reweave::replay {

std::vector<SuiteTest> tests_of_binary(const recorder::Launch& launch) {
  std::vector<SuiteTest> tests;
  for (ListedTest& listed : list_tests(launch)) {
    tests.push_back({.name = std::move(listed.name),
                     .launch = {.command = std::move(listed.command), .directory = launch.directory},
                     .is_disabled = listed.is_disabled});
  }
  return tests;
}

std::vector<std::string> add_pin_files(std::vector<SuiteTest>& tests, const std::filesystem::path& folder) {
  if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored))
    throw recorder::Error(fmt::format("there is no folder {}", folder.native()));
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".schedule") files.insert(entry.path());
  }
  std::map<std::string, SuiteTest*> by_name;
  for (SuiteTest& test : tests) by_name[test.name] = &test;
  std::vector<std::string> strays;
  for (const std::filesystem::path& file : files) {
    std::filesystem::path name = file.lexically_relative(folder).replace_extension();
    while (!by_name.contains(name) && name.has_extension()) name.replace_extension();
    (by_name.contains(name) ? by_name[name]->pin_files : strays).push_back(file);
  }
  return strays;
}

SuiteTest* test_of(std::vector<SuiteTest>& tests, const recorder::Recording& recording) {
  Words arguments = recording.run.trace.texts(NoteKind::argument);
  const Words& command = recording.launch.command;
  if (!command.empty()) arguments.assign(command.begin() + 1, command.end());
  const auto has_arguments = [&](const SuiteTest& test) {
    const Words& own = test.launch.command;
    return !own.empty() && std::equal(own.begin() + 1, own.end(), arguments.begin(), arguments.end());
  };
  const auto has_program = [&](const SuiteTest& test) {
    return has_arguments(test) && !command.empty() &&
           std::filesystem::path(test.launch.command.front()).filename() ==
               std::filesystem::path(command.front()).filename();
  };
  if (const auto found = std::ranges::find_if(tests, has_program); found != tests.end()) return &*found;
  if (std::ranges::count_if(tests, has_arguments) == 1) return &*std::ranges::find_if(tests, has_arguments);
  return tests.size() == 1 ? &tests.front() : nullptr;
}

}  // namespace reweave::replay
