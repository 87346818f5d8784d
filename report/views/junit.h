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
  /// One for each distinct failure, or else the one that stands for the pass. Never empty.
  std::vector<const recorder::Recording*> recordings;
  std::uint64_t runs = 0;
  std::chrono::duration<double> elapsed{};
};

/// A bug is a <failure>, and an inconclusive result an <error>. `archive` is as for show().
std::string junit_xml(std::span<const TestResult> results, std::string_view archive = {});

}  // namespace reweave::report
