#include "replay/commands/verify.h"

#include <fmt/format.h>

#include <algorithm>

namespace reweave::replay {
namespace {

/// A quarter of the budget, up to this many runs, stays near the recorded schedule.
constexpr std::uint64_t kMostNearbyRuns = 2000;

}  // namespace

void aim_at(CampaignOptions& options, const Source& source) {
  options.from = {source, true, kMostNearbyRuns};
  options.history = false;
}

report::Verification verification_of(const CampaignOptions& options, const CampaignResult& result) {
  const StartingPoint& origin = options.from.value();
  const std::uint64_t searched = std::max<std::uint64_t>(result.runs, 1) - 1;
  report::Verification found;
  found.switches = result.directives;
  found.switches_reached = std::min(result.directives_followed, found.switches);
  found.nearby_runs = std::min(searched, result.coverage.nearby_runs);
  found.fresh_runs = searched - found.nearby_runs;
  found.reproduced = std::ranges::any_of(result.findings, [&origin](const Finding& finding) {
    return finding.first_run == 1 &&
           finding.original.verdict() == origin.source.recording.run.outcome.verdict();
  });
  return found;
}

}  // namespace reweave::replay
