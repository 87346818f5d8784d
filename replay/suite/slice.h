// A slice is one stretch of work on one test: a short campaign, or its native launches.
#pragma once

#include "replay/campaign/command_campaign.h"
#include "replay/suite/suite_test.h"

namespace reweave::replay {

/// Serves a program's calls of reweave::explore, within the budget of these options.
using LibraryServer = std::function<CampaignResult(const Descriptor&, const CampaignOptions&)>;

struct TestSlice {
  enum class Kind : std::uint8_t { campaign, native_launches, fixture };

  Kind kind = Kind::campaign;
  CampaignOptions options;
  CommandLimits limits;
  /// For native launches: one that lasts longer has failed. `limits.end` ends them without an answer.
  std::optional<Nanoseconds> native_timeout;
};

struct SliceResult {
  CampaignResult campaign;
  unsigned native_passes = 0;
  unsigned native_failures = 0;
  bool has_skipped = false;  ///< Natively.
  std::string native_output;
  std::optional<std::string> error;  ///< Why the test could not be run.
  Nanoseconds elapsed{};
};

inline constexpr unsigned kNativeLaunches = 3;

/// Several may run at once. Throws only what ends the whole suite, such as a failure that cannot be stored.
SliceResult run_slice(const SuiteTest& test, const TestSlice& slice, const LibraryServer& serve_library);

}  // namespace reweave::replay
