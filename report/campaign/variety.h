// What a campaign varied, and what it met and did not.
#pragma once

#include <string>
#include <vector>

#include "report/campaign/result.h"
#include "report/views/json.h"

namespace reweave::report {

/// For the report of a pass.
std::vector<std::string> variety_lines(const CampaignResult& result);

/// The keys `varied`, `not_varied` and `not_modelled`.
Json variety_json(const CampaignResult& result);

}  // namespace reweave::report
