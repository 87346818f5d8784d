// The result of several campaigns, as of the programs of one script or the bubbles of one program.
#pragma once

#include <vector>

#include "report/campaign/result.h"

namespace reweave::replay {

/// Before the findings that are only inconclusive.
void put_bugs_first(std::vector<report::Finding>& findings);

/// Adds the campaign of one more test or program to those of the earlier ones.
void add_campaign(report::CampaignResult& total, report::CampaignResult next);

}  // namespace reweave::replay
