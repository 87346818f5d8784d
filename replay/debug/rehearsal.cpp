#include "replay/debug/debugger.h"
#include "replay/pin/portable.h"
#include "replay/session/exact.h"

namespace reweave::replay {

recorder::Recording rehearse(const Source& source, const recorder::Launch& launch) {
  const recorder::Recording& recorded = source.recording;
  recorder::Factory factory(launch, recorder::InputCopy(recorded.input), recorded.run.settings.cpus);
  Session session(factory);
  recorder::Recording exact = replay_exactly(session, recorded, source.pinned);
  if (exact.run.outcome.ending != Ending::diverged) return exact;

  recorder::Run followed =
      session.run(trial_for(recorded, portable_schedule(source, factory.launch()), false));
  if (followed.outcome.verdict() != recorded.run.outcome.verdict()) return exact;
  recorder::Recording result = session.recording_of(std::move(followed), recorded.origin);
  result.id = recorded.id;
  return result;
}

}  // namespace reweave::replay
