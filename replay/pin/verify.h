// `reweave verify`: after a code change, is the bug still there?
#pragma once

#include <string>

#include "replay/campaign/campaign.h"
#include "replay/pin/source.h"

namespace reweave::replay {

/// Makes `options` follow the source's switches, then search near them, and then
/// search afresh.
void aim_at(CampaignOptions& options, const Source& source);

/// What such a campaign showed of the recorded failure.
struct Verification {
  std::uint64_t switches = 0;
  std::uint64_t switches_reached = 0;  ///< By the first run.
  std::uint64_t nearby_runs = 0;
  std::uint64_t fresh_runs = 0;
  bool reproduced = false;  ///< The first run failed with the recorded verdict.
  std::string text;         ///< The same in a few lines.
};

Verification verification_of(const CampaignOptions& options, const CampaignResult& result);

}  // namespace reweave::replay
