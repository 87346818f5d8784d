// Many runs of one test: search, confirm, shrink and store.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "replay/races/race_book.h"
#include "replay/schedule/directives.h"
#include "replay/search/planner.h"
#include "replay/session/session.h"
#include "replay/pin/source.h"
#include "replay/search/nearby.h"

namespace reweave::replay {

inline constexpr std::uint64_t kDefaultRuns = 1000;
inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

struct Shard {
  std::uint64_t index = 1;  ///< From 1 to `count`.
  std::uint64_t count = 1;
};

/// A schedule to run first, and then to permute.
struct Centre {
  Source source;
  bool is_portable = false;  ///< The program may have changed since. See portable.h.
  std::uint64_t nearby_runs = kOnlyNearby;  ///< See make_nearby.
};

struct Progress {
  std::uint64_t runs = 0;
  std::uint64_t distinct = 0;
  std::size_t failures = 0;  ///< Distinct ones.
  Nanoseconds elapsed{};
  bool shrinking = false;
  std::optional<Exhaustion> exhaustion;
};

struct CampaignOptions {
  std::uint64_t runs = kDefaultRuns;  ///< Of all shards together.
  /// No run starts after this, and one that is still going a few seconds later is ended.
  std::optional<Nanoseconds> time;
  /// No run starts after this either, but those that have started go on to their verdict.
  std::optional<Nanoseconds> soft_time;
  std::optional<Nanoseconds> shrink_time;  ///< For each failure, over and above `time`.
  std::uint64_t seed = 0;
  std::size_t jobs = 1;
  Strategy strategy = Strategy::portfolio;
  ExhaustiveOptions exhaustive;
  Settings settings;
  Suppressions suppressions;
  bool record_all = false;
  bool keep_going = false;
  bool shrink = true;
  bool history = true;
  bool is_imported = false;  ///< The command came from someone else's recording.
  Shard shard;
  std::optional<Centre> from;
  std::filesystem::path archive;  ///< The caller must not have it open.
  /// Called about ten times a second, if set.
  std::function<void(const Progress&)> on_progress;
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
  std::uint64_t seed = 0;
  std::vector<Finding> findings;  ///< Bugs in the order found, and then inconclusive runs.
  std::optional<recorder::Recording> first_pass;
  std::vector<ReportedRaces> races;  ///< With Races::report.
  std::uint64_t distinct = 0;
  bool distinct_is_exact = true;
  Tally tally;  ///< Of all the runs.
  Clock clock = Clock::relaxed;
  Coverage coverage;
  /// False if the same schedule, run twice, gave different steps. A remark says where.
  bool deterministic = true;
  bool interrupted = false;
  bool out_of_time = false;  ///< The time ran out before the first run, or one that had not passed, could be judged.
  /// Set if the program was only a part of a wrapper, or was stopped by it. Such a result says nothing.
  std::optional<recorder::Run> unjudged;
  /// Files that other runs wrote and the reported failure did not, so that they do not describe it.
  std::vector<std::string> stale_files;
  std::vector<std::string> remarks;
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

/// The settings of a run on this machine, by default.
Settings default_settings();

/// How many processors this process may use.
std::size_t available_cpus();

/// Adds the campaign of one more test or program to those of the earlier ones.
void add_campaign(CampaignResult& total, CampaignResult next);

/// Throws recorder::Error. An interrupt ends it early, with what it has found.
CampaignResult run_campaign(Session& session, const CampaignOptions& options);

}  // namespace reweave::replay
