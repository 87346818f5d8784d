// What a way of searching is to a campaign.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/protocol/lane.h"
#include "replay/search/exhaustion.h"

namespace reweave::replay {

/// What a planner can say of the runs so far.
struct Coverage {
  bool exhausted = false;
  /// The number of the last run that showed a pair of operations in a new order. 0 if none was looked for.
  std::uint64_t last_novelty = 0;
  std::uint64_t nearby_runs = 0;  ///< Those that permuted a given schedule.
  /// Sentences for the report.
  std::vector<std::string> remarks;
  std::optional<Exhaustion> exhaustion;  ///< Set by an exhaustive search.
};

class Planner {
 public:
  virtual ~Planner() = default;

  /// Writes plans for at most `most_runs` runs into a lane whose tables have been cleared. Returns false if
  /// there is nothing to do until another lane comes back; if none is out, the campaign is over.
  virtual bool fill(Lane& lane, std::uint64_t most_runs) = 0;

  /// The lane is back, maybe before the end of its plans. It holds the trace of its last run.
  /// Returns how many of its runs count.
  virtual std::uint64_t learn(const Lane& lane) = 0;

  [[nodiscard]] virtual Coverage coverage() const { return {}; }
};

}  // namespace reweave::replay
