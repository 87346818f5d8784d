#include "replay/triage/locked_steps.h"

#include <algorithm>

#include "replay/triage/judge.h"
#include "replay/triage/shrink.h"

namespace reweave::replay {
namespace {

/// A task that was preempted at a locked instruction is now preempted at its next operation of another kind.
recorder::Trace drop_locked_steps(const recorder::Trace& trace) {
  recorder::Trace rest{.sites = trace.sites};
  Event event;
  for (EventReader reader = trace.read(); reader.next(event);) {
    const bool has_site = event.kind == EventKind::step || event.is_left_undone();
    if (!has_site || !is_locked(trace.site(event.site()).op)) rest.append(event);
  }
  return rest;
}

}  // namespace

std::optional<recorder::Run> without_locked_steps(Session& session, const recorder::Run& run,
                                                  const std::string& cause) {
  if (run.settings.locked_limit == 0 || std::ranges::none_of(run.trace.sites, is_locked, &recorder::Site::op))
    return std::nullopt;
  Trial trial = directed_trial(run, anchored_directives_of(drop_locked_steps(run.trace), run.outcome.steps));
  trial.settings.locked_limit = 0;
  std::erase_if(trial.learned,
                [](std::uint64_t fact) { return kind_of_fact(fact) == RaceFact::private_site; });
  const recorder::Run other = session.run(trial);
  if (other.outcome.verdict() != run.outcome.verdict() || departures(other.outcome) > departures(run.outcome))
    return std::nullopt;
  return repeat_with_cause(session, other, cause);
}

}  // namespace reweave::replay
