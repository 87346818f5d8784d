// Results as JUnit XML, which CI servers display.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "recorder/model/recording.h"

namespace reweave::report {

/// One campaign.
struct TestResult {
  std::string name;
  std::vector<const recorder::Recording*> failures;  ///< One for each distinct failure, or inconclusive run.
  std::string error;                                 ///< If there is no such run and no pass either: why.
  std::uint64_t runs = 0;
  std::chrono::duration<double> elapsed{};

  // For a test of a suite.
  std::string status;
  bool is_skipped = false;
  std::string unrecorded_failure;  ///< Of a fixture.
};

/// A bug is a <failure>, and an inconclusive result an <error>. `archive` is as for show().
std::string junit_xml(std::span<const TestResult> results, std::string_view archive = {});

bool is_junit_file(const std::string& path);

}  // namespace reweave::report
