#include "replay/commands/follow.h"

#include "replay/run/exact.h"
#include "replay/run/program.h"
#include "replay/schedule/portable.h"
#include "replay/search/rebuilt_sites.h"

namespace reweave::replay {

recorder::Recording replay_or_follow(Session& session, const Source& source) {
  const recorder::Recording& recorded = source.recording;
  recorder::Recording exact = replay_exactly(session, recorded, source.pinned);
  if (exact.run.outcome.ending != Ending::diverged) return exact;

  Trial trial =
      trial_for(recorded, portable_schedule(source, explored_program(session.factory().launch())), false);
  trial.sets_folder_aside = true;
  recorder::Run followed = run_with_private_sites(session, trial, recorded.run.outcome.verdict());
  if (followed.outcome.verdict() != recorded.run.outcome.verdict()) return exact;
  recorder::Recording result = session.recording_of(std::move(followed), recorded.origin);
  result.id = recorded.id;
  return result;
}

}  // namespace reweave::replay
