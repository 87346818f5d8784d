// Where a suite's tests and their pinned schedules come from. All of these throw recorder::Error.
#pragma once

#include "replay/suite/suite_test.h"

namespace reweave::replay {

std::vector<SuiteTest> tests_of_binary(const recorder::Launch& launch);

/// `selection` is given to `ctest` as it is, such as {"-R", "pool"}.
std::vector<SuiteTest> tests_of_ctest(const std::filesystem::path& build,
                                      const std::vector<std::string>& selection);

/// Gives each NAME.schedule and NAME.LABEL.schedule below `folder` to the test NAME, whose slashes are
/// folders. Returns the files that are named after no test.
std::vector<std::string> add_pin_files(std::vector<SuiteTest>& tests, const std::filesystem::path& folder);

/// The test that a recording or a schedule file is of, by its arguments. Null if there is none.
SuiteTest* test_of(std::vector<SuiteTest>& tests, const recorder::Recording& recording);

}  // namespace reweave::replay
