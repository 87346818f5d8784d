#include "replay/campaign/earlier_run.h"

#include "replay/search/rebuilt_sites.h"
#include "replay/search/setups.h"
#include "replay/triage/judge.h"

namespace reweave::replay {
namespace {

/// False also for a failure that cannot be repeated, since another run would only meet what it has left.
bool has_other_bug(Session& session, const recorder::Run& run, const recorder::Recording& earlier) {
  if (run.outcome.ending == Ending::completed) return false;
  auto [detailed, difference] = confirm(session, run);
  return !difference && (run.outcome.verdict() != earlier.run.outcome.verdict() ||
                         session.recording_of(std::move(detailed), {}).cause != earlier.cause);
}

}  // namespace

Settings adapted(Settings settings, const recorder::Run& like, const CampaignOptions& options) {
  const Settings& earlier = like.settings;
  if (!options.fixes_cpus) settings.cpus = earlier.cpus;
  settings.setup = earlier.setup;
  settings.run_seed = earlier.run_seed;
  settings.data_seed = earlier.data_seed;
  settings.patience = earlier.hurries_clock() ? kHurried : Settings().patience;
  settings.locked_limit = earlier.locked_limit;
  // With them the clock could be made late where its policy forbids that, if the program has changed.
  const bool has_late_clock = like.outcome.late_timers != 0 && settings.clock != Clock::late;
  settings.unmerged_steps = has_late_clock ? 0 : earlier.unmerged_steps;
  return with_only_allowed_setup(settings);
}

FollowedRun follow_earlier(Session& session, const Settings& settings, const recorder::Recording& earlier,
                           Schedule schedule, const CampaignOptions& options) {
  Trial trial = directed_trial(earlier.run, std::move(schedule));
  trial.settings = adapted(settings, earlier.run, options);
  trial.settings.reading_cost = earlier.run.settings.reading_cost;
  if (settings.process_id != 0) trial.settings.process_id = earlier.run.settings.process_id;
  trial.sets_folder_aside = true;
  const auto run_at = [&](std::chrono::seconds date) {
    trial.settings.start_time = date;
    return FollowedRun{run_with_private_sites(session, trial, earlier.run.outcome.verdict()),
                       session.directives_followed()};
  };
  FollowedRun followed = run_at(options.start_time.value_or(earlier.run.settings.start_time));
  if (trial.settings.start_time == settings.start_time || !has_other_bug(session, followed.run, earlier))
    return followed;
  return run_at(settings.start_time);
}

}  // namespace reweave::replay
