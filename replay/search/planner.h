// What a way of searching is to a campaign.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/protocol/lane.h"
#include "report/campaign/result.h"

namespace reweave::replay {

using report::Coverage;
using report::Exhaustion;
using report::ExhaustiveOptions;

inline constexpr std::uint64_t kDefaultRuns = 1000;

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
