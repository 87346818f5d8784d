// Follows a schedule whose run left private sites out, in a program that may have been rebuilt since.
#pragma once

#include "replay/run/session.h"

namespace reweave::replay {

/// Runs the trial. Its facts about private sites name nothing after a rebuild, so those sites make steps, and
/// the directives' counts are off. So if the verdict is not `expected`, the sites that this run shows to be
/// private are added to the trial, and it is run again.
recorder::Run run_with_private_sites(Session& session, Trial& trial, Verdict expected);

}  // namespace reweave::replay
