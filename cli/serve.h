// Supervising calls of reweave::explore.
#pragma once

#include "cli/command.h"
#include "replay/campaign/campaign.h"

namespace reweave::cli {

/// `reweave run` for a program that calls reweave::explore: it runs once, natively, and each call becomes a
/// campaign. The flags that `command` was given override the calls' own options. For a test of a suite,
/// `slice` has the budget.
replay::CampaignResult explore_bubbles(const Invocation& invocation, const replay::Descriptor& socket,
                                       const CLI::App& command,
                                       const replay::CampaignOptions* slice = nullptr);

}  // namespace reweave::cli
