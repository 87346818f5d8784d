#include "replay/commands/debugger.h"
#include "replay/run/exact.h"
#include "replay/run/program.h"
#include "replay/schedule/portable.h"

namespace reweave::replay {

recorder::Recording dry_run(Session& session, const Source& source) {
  const recorder::Recording& recorded = source.recording;
  recorder::Recording exact = replay_exactly(session, recorded, source.pinned);
  if (exact.run.outcome.ending != Ending::diverged) return exact;

  recorder::Run followed = session.run(
      trial_for(recorded, portable_schedule(source, explored_program(session.factory().launch())), false));
  if (followed.outcome.verdict() != recorded.run.outcome.verdict()) return exact;
  recorder::Recording result = session.recording_of(std::move(followed), recorded.origin);
  result.id = recorded.id;
  return result;
}

}  // namespace reweave::replay
