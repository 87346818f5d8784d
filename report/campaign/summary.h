// A campaign's result, for people and for programs.
#pragma once

#include <string>
#include <string_view>

#include "report/campaign/result.h"
#include "report/views/json.h"
#include "report/wording/terminal.h"

namespace reweave::report {

/// Each failure's report, or what a pass covered. `archive` is named in replay commands unless it is empty.
std::string summary_text(const CampaignResult& result, const Style& style, std::string_view archive);

/// Names the run's TMPDIR, if that was kept.
std::string kept_folder_line(const recorder::Run& run);

/// docs/cli.md lists the keys.
Json summary_json(const CampaignResult& result);

int exit_code_of(Verdict verdict);

}  // namespace reweave::report
