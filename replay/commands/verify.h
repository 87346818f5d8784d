// `reweave verify`: after a code change, is the bug still there?
#pragma once

#include <string>

#include "replay/campaign/campaign.h"
#include "replay/schedule/source.h"
#include "report/campaign/verification.h"

namespace reweave::replay {

/// Makes `options` follow the source's switches, then search near them, and then
/// search afresh.
void aim_at(CampaignOptions& options, const Source& source);

report::Verification verification_of(const CampaignOptions& options, const CampaignResult& result);

}  // namespace reweave::replay
