#include "report/campaign/verification.h"

#include <fmt/format.h>

#include "report/wording/terminal.h"
#include "report/wording/words.h"

namespace reweave::report {
namespace {

std::string what_was_recorded(const recorder::Recording& recording) {
  return fmt::format("the recorded {}{}", name_of(recording.run.outcome.verdict()),
                     recording.cause.empty() ? "" : " (" + printable(recording.cause) + ")");
}

}  // namespace

std::string verification_text(const Verification& found, const recorder::Recording& recorded,
                              const CampaignResult& result) {
  if (result.runs == 0) return {};
  const std::string reach =
      fmt::format("reached {} of {}", found.switches_reached, counted(found.switches, "recorded switch"));
  if (found.reproduced && !recorded.cause.empty() &&
      result.findings.front().recording.cause != recorded.cause) {
    return fmt::format(
        "The first run {}, and has the verdict of {}, but at {}. The code has moved, or this is another "
        "bug.\n",
        reach, what_was_recorded(recorded), printable(result.findings.front().recording.cause));
  }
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

}  // namespace reweave::report
