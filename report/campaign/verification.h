// Whether a recorded bug is still there.
#pragma once

#include <string>

#include "report/campaign/result.h"

namespace reweave::report {

/// What a campaign of `reweave verify` showed of the recorded failure.
struct Verification {
  std::uint64_t switches = 0;
  std::uint64_t switches_reached = 0;  ///< By the first run.
  std::uint64_t nearby_runs = 0;
  std::uint64_t fresh_runs = 0;
  bool reproduced = false;  ///< The first run failed with the recorded verdict.
};

/// The same in a few lines.
std::string verification_text(const Verification& found, const recorder::Recording& recorded,
                              const CampaignResult& result);

}  // namespace reweave::report
