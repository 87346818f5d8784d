// What the commands that run a campaign have in common: their flags, and how they print a result.
#pragma once

#include "cli/command.h"
#include "replay/campaign/command_campaign.h"

namespace reweave::cli {

struct CampaignFlags {
  std::optional<std::uint64_t> runs;
  std::optional<std::uint64_t> seed;
  std::optional<replay::Shard> shard;
  std::optional<Clock> clock;
  std::optional<Nanoseconds> max_late;
  std::optional<std::uint32_t> cpus;
  VariationSet with;  ///< No kind is in both of these.
  VariationSet without;
  std::optional<Races> races;
  std::optional<Nanoseconds> hang_timeout;
  std::optional<std::uint64_t> max_steps;
  std::string bound;  ///< The last flag given that only an exhaustive search has a use for.
  replay::CampaignOptions options{.jobs = replay::available_cpus()};
};

/// Progress is shown only on a terminal. This clears its line at the end.
struct ProgressLine {
  ProgressLine();
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  bool shown;
};

void add_campaign_flags(CLI::App& command, CampaignFlags& flags);

/// The options that the flags and the environment ask for. Settings that they leave open come from `base`.
replay::CampaignOptions campaign_options(const Invocation& invocation, const CampaignFlags& flags,
                                         const Settings& base = replay::default_settings());

/// Starts the program and runs the campaign, with progress on a terminal. Ctrl-C ends it with what it has.
replay::CampaignResult run_campaign(const Invocation& invocation, const recorder::Launch& launch,
                                    replay::CampaignOptions options, const replay::CommandOptions& command);

/// Says what is about to be started, since the command of an imported recording is someone else's.
void announce_command(const recorder::Launch& launch);

/// Prints the result as text or JSON, and returns the exit code.
int print_result(const Invocation& invocation, const replay::CampaignResult& result);

}  // namespace reweave::cli
