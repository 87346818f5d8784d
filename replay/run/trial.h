// One run that the supervisor wants made, as opposed to a batch of the search.
#pragma once

#include <string>
#include <vector>

#include "engine/protocol/lane.h"
#include "recorder/model/recording.h"
#include "replay/schedule/directives.h"

namespace reweave::replay {

struct Trial {
  Settings settings;
  std::vector<std::uint64_t> learned;
  std::string test_input;
  Plan plan;  ///< Its slices are filled in from the two members below.
  Schedule directives;
  std::vector<std::uint64_t> data;
  const recorder::Trace* script = nullptr;  ///< For Method::replay.
  bool detailed = false;
  bool same_build = false;
  bool sets_folder_aside = false;  ///< See Order.
  /// It is one of many that are tried, so it may start from a snapshot. It confirms nothing.
  bool may_restore = false;
  std::uint64_t shared_steps = 0;  ///< See Order.
};

/// Exactly `run` again, with stacks. `run` must outlive the trial.
Trial exact_trial(const recorder::Run& run, bool same_build = true);

/// `directives` and then the default policy, under the settings and with the input of `like`.
Trial directed_trial(const recorder::Run& like, Schedule directives);

/// Writes the trial into a lane that has been cleared.
void write_trial(const Trial& trial, Lane& lane);

/// Adds a plan, and what its slices refer to, to the lane's order. False if the lane has no room for it.
bool add_plan(Lane& lane, Plan plan, std::span<const Directive> directives = {},
              std::span<const std::uint64_t> data = {});

}  // namespace reweave::replay
