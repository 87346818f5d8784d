// Many runs of one test: search, confirm, shrink and store.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "replay/run/session.h"
#include "replay/schedule/directives.h"
#include "replay/schedule/source.h"
#include "replay/search/nearby.h"
#include "replay/search/planner.h"
#include "replay/triage/known_races.h"

namespace reweave::replay {

using report::CampaignResult;
using report::Finding;

inline constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

/// What is still going when the time is up gets this long: enough for a hang to show, and to be confirmed.
inline constexpr Nanoseconds kGraceAfterTime = std::chrono::seconds(4);

struct Shard {
  std::uint64_t index = 1;  ///< From 1 to `count`.
  std::uint64_t count = 1;
};

/// A schedule to run first, and then to permute.
struct StartingPoint {
  Source source;
  bool is_portable = false;                 ///< The program may have changed since. See portable.h.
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
  Nanoseconds grace = kGraceAfterTime;  ///< Those few seconds.
  /// No run starts after this either, but those that have started go on to their verdict.
  std::optional<Nanoseconds> soft_time;
  std::optional<Nanoseconds> shrink_time;  ///< For each failure, over and above `time`.
  std::uint64_t seed = 0;
  /// For a command. Without one, each of its programs takes the real date as it starts.
  std::optional<std::chrono::seconds> start_time;
  std::size_t jobs = 1;
  Strategy strategy = Strategy::portfolio;
  ExhaustiveOptions exhaustive;
  Settings settings;
  Suppressions suppressions;
  bool fixes_cpus = false;  ///< Settings::cpus holds for the schedules of earlier runs too.
  bool record_all = false;
  bool keep_going = false;
  /// Begin with the default schedule, and end at the first pass. It goes with `keep_going`.
  bool looks_for_pass = false;
  bool stores_first_pass = true;
  bool shrink = true;
  bool history = true;
  bool is_imported = false;  ///< The command came from someone else's recording.
  Shard shard;
  std::optional<StartingPoint> from;
  std::filesystem::path archive;  ///< The caller must not have it open.
  /// Called about ten times a second, if set.
  std::function<void(const Progress&)> on_progress;
};

/// The settings of a run on this machine, by default.
Settings default_settings();

/// How many processors this process may use.
std::size_t available_cpus();

/// Throws recorder::Error. An interrupt ends it early, with what it has found.
CampaignResult run_campaign(Session& session, const CampaignOptions& options);

}  // namespace reweave::replay
