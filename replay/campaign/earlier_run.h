// Follows the schedule of a recorded run within a new campaign, as `verify` and the history do.
#pragma once

#include "replay/campaign/campaign.h"
#include "replay/run/session.h"
#include "replay/schedule/directives.h"

namespace reweave::replay {

/// A campaign's settings, with what makes an earlier run the same run.
Settings adapted(Settings settings, const recorder::Run& like, const CampaignOptions& options);

struct FollowedRun {
  recorder::Run run;
  std::uint64_t directives_followed = 0;
};

/// Runs at the recorded date, which the bug may need, unless the user gave a start time. That date can also
/// cause a failure of its own, as over a certificate that has been renewed since. So after any other failure
/// than the recorded one, this gives a run at the campaign's date.
FollowedRun follow_earlier(Session& session, const Settings& settings, const recorder::Recording& earlier,
                           Schedule schedule, const CampaignOptions& options);

}  // namespace reweave::replay
