// Decides whether a run that did not pass shows a fault of the program, and repeats it to be sure.
#pragma once

#include <optional>
#include <string>

#include "replay/run/session.h"

namespace reweave::replay {

/// Returns the run to believe in place of one that did not pass. A failure under a hurried clock may pass at
/// the native pace, and a hang may have a much shorter trace.
recorder::Run second_opinion(Session& session, recorder::Run run);

struct Confirmation {
  recorder::Run run;  ///< With stacks, if it could be repeated at all.
  /// Empty if a fresh process repeated it exactly. Otherwise where the two parted, and the likely source.
  std::optional<recorder::Message> difference;
};

Confirmation confirm(Session& session, recorder::Run run);

/// Whether `failure` is due to what an earlier run left behind, such as a lock file: `pass`, which came
/// before it, now fails too.
bool fails_on_leftovers(Session& session, const recorder::Run& failure, const recorder::Run& pass);

/// Replays `run` in a fresh process, with stacks. Gives nothing unless it repeats, and fails at `cause`.
std::optional<recorder::Run> repeat_with_cause(Session& session, const recorder::Run& run,
                                               const std::string& cause);

/// For a run that has_found_loop: the same schedule, with the loop known from its start.
recorder::Run repeat_with_known_loop(Session& session, recorder::Run run);

}  // namespace reweave::replay
