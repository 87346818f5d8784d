// Finds out by experiment whose lateness a failure needs.
//
// Every task that could run while the clock moves late is late, bystanders too. A task is put on time by
// running it until it blocks, just before each such move.
#pragma once

#include <map>
#include <vector>

#include "replay/triage/retrials.h"

namespace reweave::replay {

/// The tasks that could have run during late moves of the clock, and for how long each was passed over.
std::map<TaskName, Nanoseconds> late_tasks_of(const recorder::Trace& trace);

struct LateCulprits {
  /// Empty if the experiments settled nothing.
  std::vector<TaskName> tasks;
  /// All of them must be late. Otherwise any one will do.
  bool are_all_needed = false;
  /// The run fails even with all of these on time, so others would do too.
  bool has_others = false;
};

LateCulprits find_late_culprits(Retrials& retrials);

}  // namespace reweave::replay
