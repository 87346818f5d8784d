#include "replay/shrink/shrink.h"

namespace reweave::replay {

std::optional<recorder::Run> shrink_failure(Session& session, const recorder::Recording& failure) {
  if (departures(failure.run.outcome) == 0) return std::nullopt;
  Trial trial = directed_trial(failure.run, {});
  trial.detailed = true;
  recorder::Run calm = session.run(trial);
  if (calm.outcome.ending != failure.run.outcome.ending || session.diagnose(calm) != failure.cause)
    return std::nullopt;
  return calm;
}

}  // namespace reweave::replay
