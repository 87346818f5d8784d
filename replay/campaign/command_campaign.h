// A campaign for each program with threads that a command starts, and one result for them all.
#pragma once

#include <functional>

#include "replay/campaign/campaign.h"
#include "replay/run/command.h"

namespace reweave::replay {

struct CommandOptions {
  /// If set, runs read this in place of the command's standard input.
  std::optional<recorder::Input> input;
  /// With CampaignOptions::from: all but the recorded program run natively.
  bool only_recorded_program = false;
  /// Serves a program's calls of reweave::explore, which come to the socket.
  std::function<CampaignResult(Descriptor)> serve_library;
  CommandLimits limits;
};

/// The command runs once. CampaignOptions::time is for all of its programs, and the other options are for
/// each. A wrapper that fails is a failure even if none of its programs is. Throws recorder::Error.
CampaignResult run_command_campaign(const recorder::Launch& launch, const CampaignOptions& options,
                                    const CommandOptions& command);

}  // namespace reweave::replay
