// What became of each test of a suite, as data. summary.h has its views.
#pragma once

#include <array>
#include <string_view>

#include "report/campaign/result.h"

namespace reweave::report {

/// In the order in which the table lists them.
enum class Status : std::uint8_t { flaky, broken, suspect, inconclusive, pass, skipped };

inline constexpr std::array kStatusNames =
    std::to_array<std::string_view>({"flaky", "broken", "suspect", "inconclusive", "pass", "skipped"});
constexpr std::string_view name_of(Status status) { return kStatusNames[raw(status)]; }

/// What more there is to say of a status.
enum class Reason : std::uint8_t {
  none,
  nothing_to_explore,
  fixture,         ///< It ran once, natively.
  fixture_failed,  ///< The detail says how.
  fixture_unused,
  needs_fixture,  ///< The detail names the set-up that failed.
  disabled,
  skipped_itself,
  always_fails,
  passes_natively,
  sometimes_passes_natively,
  cannot_run,  ///< The detail says why.
  no_answer,   ///< A run was inconclusive, and its recording says why.
  not_started,
  out_of_time,
  not_compared,  ///< No run has passed, and the time ran out before it was broken or suspect.
  not_alone,     ///< It failed beside the test in the detail, and the time ran out before it could run alone.
  left_over,     ///< It has passed, and now fails every time.
  script_with_rules,
  interrupted,
};

struct TestOutcome {
  std::string name;
  recorder::Launch launch;
  Status status = Status::inconclusive;
  Reason reason = Reason::not_started;
  std::string detail;
  /// The campaign to report: the first that did not pass, with the later ones' findings. Its first pass has
  /// no trace.
  std::optional<CampaignResult> campaign;
  std::uint64_t runs = 0;  ///< Of all its campaigns.
  std::uint32_t most_tasks = 0;
  bool still_finding = false;
  bool was_kept_apart = false;  ///< It failed beside another test, and not alone.
  Nanoseconds elapsed{};
};

struct SuiteResult {
  std::vector<TestOutcome> tests;  ///< In the suite's own order.
  std::uint64_t seed = 0;
  bool interrupted = false;
  Nanoseconds elapsed{};
};

}  // namespace reweave::report
