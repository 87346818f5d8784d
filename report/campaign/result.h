// What a campaign found, as data. summary.h has its views.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/protocol/lane.h"
#include "recorder/model/recording.h"
#include "report/campaign/exhaustion.h"

namespace reweave::report {

/// What a planner can say of the runs so far.
struct Coverage {
  bool exhausted = false;
  /// The number of the last run that showed a pair of operations in a new order. 0 if none was looked for.
  std::uint64_t last_novelty = 0;
  std::uint64_t nearby_runs = 0;         ///< Those that permuted a given schedule.
  std::optional<Exhaustion> exhaustion;  ///< Set by an exhaustive search.
};

/// A run in which --races report met races that no earlier run had.
struct ReportedRaces {
  recorder::Recording recording;    ///< Not stored. Its only notes of races are of the new ones.
  std::vector<std::string> causes;  ///< Of each, as in Recording::cause.
};

/// The failures that share a verdict and a cause.
struct Finding {
  recorder::Recording recording;  ///< The smallest, as stored.
  Outcome original;               ///< Of the first, before shrinking.
  std::uint64_t first_run = 0;
  std::uint64_t count = 0;
  bool shrinking_cut_short = false;
};

struct CampaignResult {
  Verdict verdict = Verdict::pass;
  /// Up to and including the first failing one, unless the campaign kept going.
  std::uint64_t runs = 0;
  /// Made after those, since the failure needs lateness. They found no other.
  std::uint64_t runs_with_less_lateness = 0;
  std::uint64_t seed = 0;
  std::chrono::seconds start_time = kStartOfTime;  ///< Of the first program, if there were several.
  std::vector<Finding> findings;                   ///< Bugs in the order found, and then inconclusive runs.
  std::optional<recorder::Recording> first_pass;
  std::vector<ReportedRaces> races;  ///< With Races::report.
  std::uint64_t distinct = 0;
  bool distinct_is_exact = true;
  Tally tally;  ///< Of all the runs.
  Clock clock = Clock::relaxed;
  Nanoseconds most_lateness{};  ///< In one run.
  /// Of the kinds that the program met: those that differed between runs, those that the options kept the
  /// same, and those that a library's constructor had seen. See Tally::seen_early.
  VariationSet varied;
  VariationSet turned_off;
  VariationSet seen_early;
  Coverage coverage;
  /// False if the same schedule, run twice, gave different steps. A remark says where.
  bool deterministic = true;
  bool interrupted = false;
  bool out_of_time =
      false;  ///< The time ran out before the first run, or one that had not passed, could be judged.
  /// Set if the program was only a part of a wrapper, or was stopped by it. Such a result says nothing.
  std::optional<recorder::Run> unjudged;
  /// Files that other runs wrote and the reported failure did not, so that they do not describe it.
  std::vector<std::string> stale_files;
  std::vector<recorder::Message> remarks;
  /// With CampaignOptions::from: how many switches it has, and how many the first run could follow.
  std::uint64_t directives = 0;
  std::uint64_t directives_followed = 0;
  Nanoseconds elapsed{};

  /// The recording to replay. Null only if the campaign was interrupted before any run ended.
  [[nodiscard]] const recorder::Recording* recording() const {
    if (!findings.empty()) return &findings.front().recording;
    return first_pass ? &*first_pass : nullptr;
  }
};

}  // namespace reweave::report
