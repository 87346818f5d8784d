// Many tests under one budget. Each gets a few runs first, and the rest goes where new orders are still
// turning up.
#pragma once

#include "replay/suite/slice.h"
#include "report/suite/result.h"

namespace reweave::replay {

struct SuiteProgress {
  std::size_t tests = 0;
  std::size_t started = 0;
  std::size_t failing = 0;
  std::uint64_t runs = 0;
  Nanoseconds elapsed{};
};

struct SuiteOptions {
  /// `time`, `soft_time` and `jobs` are for the whole suite, and the rest for each test.
  CampaignOptions campaign;
  LibraryServer serve_library;
  /// Called about ten times a second, if set.
  std::function<void(const SuiteProgress&)> on_progress;
};

/// Throws recorder::Error, but not for what concerns only one test. An interrupt ends it early.
report::SuiteResult run_suite(const std::vector<SuiteTest>& tests, const SuiteOptions& options);

}  // namespace reweave::replay
