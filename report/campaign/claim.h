// What an exhaustive campaign has shown, and what that rests on. Its result must have an Exhaustion.
#pragma once

#include <string>
#include <vector>

#include "report/campaign/result.h"
#include "report/views/json.h"

namespace reweave::report {

std::vector<std::string> claim_lines(const CampaignResult& result);

/// The keys that an exhaustive campaign adds to its summary.
Json claim_json(const CampaignResult& result);

}  // namespace reweave::report
