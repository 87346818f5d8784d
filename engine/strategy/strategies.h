// The list of strategies. Each is one file, lives in the run's memory, and sees only what it is given here
// and in Picker's calls. All that is passed by reference must last for the run.
#pragma once

#include <cstdint>
#include <span>

#include "engine/core/picker.h"
#include "engine/protocol/lane.h"
#include "engine/strategy/run_view.h"

namespace reweave::engine {

class ReplayedRun;
namespace exhaustive {
class SearchedRun;
struct Cache;
}  // namespace exhaustive

Picker& make_default_policy(const RunView& run);
Picker& make_random(RunView& run, const Plan& plan, std::uint64_t seed);
Picker& make_sticky(RunView& run, const Plan& plan, std::uint64_t seed);
Picker& make_pct(RunView& run, const Plan& plan, std::uint64_t seed);
Picker& make_pos(RunView& run, const Plan& plan, std::uint64_t seed);
/// For these two, protocol/guidance.h says what `data` means.
Picker& make_surw(RunView& run, const Plan& plan, std::span<const std::uint64_t> data, std::uint64_t seed);
Picker& make_guided(RunView& run, const Plan& plan, std::span<const std::uint64_t> data, std::uint64_t seed);
Picker& make_exhaustive(exhaustive::SearchedRun& run, exhaustive::Cache& cache);
/// For a plan of exploration::bounded_walk.
Picker& make_bounded_walk(const RunView& run, const Plan& plan, std::uint64_t seed);

/// The recording that a replay follows.
struct Script {
  std::span<const std::uint8_t> events;  ///< Encoded.
  std::span<const Op> ops;               ///< By the recording's SiteIds.
  bool same_build = false;               ///< Sites must match as well as operations.
  bool detailed = false;                 ///< The run collects stacks.
};
Picker& make_replay(ReplayedRun& run, const Script& script);

struct Directions {
  std::span<const Directive> directives;
  const decltype(Lane::modules)& modules;  ///< Where the variables of `ignore` directives lie.
  std::uint64_t& followed;                 ///< Counts the directives that could be followed.
  /// If set, it becomes true at the first directive that would move the clock or wake a task.
  bool* has_met_departure = nullptr;
};
/// Follows the directives, and then leaves the choices to `rest`.
Picker& make_directed(RunView& run, const Directions& directions, Picker& rest);

/// Leaves the choices to `inner`, but puts off the program's exit for a while.
Picker& make_delayed_exit(Picker& inner, std::uint64_t seed);

/// Leaves the choices to `inner`, but holds up a task or two within about the next `steps` steps, while the
/// clock moves.
Picker& make_late_tasks(RunView& run, Picker& inner, std::uint64_t steps, std::uint64_t seed);

/// Leaves the choices to `inner`, but for those at the sorted `codes`, which it takes out of `choice_points`.
Picker& make_quiet_sites(Picker& inner, std::span<const std::uint64_t> codes, std::uint64_t& choice_points);

struct SurveyOutput {
  decltype(Lane::pairs)& pairs;
  decltype(Lane::seen_pairs)& seen;
  std::uint32_t plan_index = 0;
  std::uint64_t salt = 0;  ///< Surveys with different ones report the same pair once each.
};
/// Leaves the choices to `inner`, and reports the pairs of operations that have not been seen before.
Picker& make_survey(const RunView& run, Picker& inner, const SurveyOutput& output);

}  // namespace reweave::engine
