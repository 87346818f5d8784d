#include "replay/pin/verify.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/analysis/wording.h"
#include "report/report.h"

namespace reweave::replay {
namespace {

using report::counted;

/// A quarter of the budget, up to this many runs, stays near the recorded schedule.
constexpr std::uint64_t kMostNearbyRuns = 2000;

std::string what_was_recorded(const recorder::Recording& recording) {
  return fmt::format("the recorded {}{}", name_of(recording.run.outcome.verdict()),
                     recording.cause.empty() ? "" : " (" + report::printable(recording.cause) + ")");
}

std::string text_of(const Verification& found, const recorder::Recording& recorded,
                    const CampaignResult& result) {
  const std::string reach =
      fmt::format("reached {} of {}", found.switches_reached, counted(found.switches, "recorded switch"));
  if (found.reproduced) {
    return fmt::format("Still there: the first run {}, and ended like {}.\n", reach,
                       what_was_recorded(recorded));
  }
  if (!result.findings.empty() && result.findings.front().first_run == 1) {
    return fmt::format("The first run {}, and its verdict is not that of {}.\n", reach,
                       what_was_recorded(recorded));
  }
  std::string text = fmt::format(
      "The first run {}, and did not repeat {}.\nThen {} near that schedule and {} were searched.\n", reach,
      what_was_recorded(recorded), counted(found.nearby_runs, "run"), counted(found.fresh_runs, "fresh run"));
  if (result.verdict == Verdict::pass && recorded.run.outcome.has(trait::kInstrumented) &&
      (result.tally.traits & trait::kInstrumented) == 0) {
    text +=
        "The recording is of an instrumented build and this one is plain, which may hide the bug. "
        "Build it with `reweave cc`.\n";
  }
  return text;
}

}  // namespace

void aim_at(CampaignOptions& options, const Source& source) {
  options.from = {source, true,
                  kMostNearbyRuns};
  options.history = false;
}

Verification verification_of(const CampaignOptions& options, const CampaignResult& result) {
  const Centre& centre = options.from.value();
  const std::uint64_t searched = std::max<std::uint64_t>(result.runs, 1) - 1;
  Verification found;
  found.switches = result.directives;
  found.switches_reached = std::min(result.directives_followed, found.switches);
  found.nearby_runs = std::min(searched, result.coverage.nearby_runs);
  found.fresh_runs = searched - found.nearby_runs;
  found.reproduced = std::ranges::any_of(result.findings, [&centre](const Finding& finding) {
    return finding.first_run == 1 && finding.original.verdict() == centre.source.recording.run.outcome.verdict();
  });
  if (result.runs != 0) found.text = text_of(found, centre.source.recording, result);
  return found;
}

}  // namespace reweave::replay
