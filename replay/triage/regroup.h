// Reorders a run so that it switches less, without changing the order of any two steps that conflict.
#pragma once

#include "replay/schedule/directives.h"

namespace reweave::replay {

/// Greedy, after SimTrace (Huang and Zhang, SAS 2011): a task goes as far as the order allows, and one that
/// then blocks or ends is preferred, since leaving it is no preemption. Memory that the run could not see may
/// make the result behave otherwise, so it is only a candidate. Empty for a run that is too long.
Schedule regrouped(const recorder::Trace& trace);

}  // namespace reweave::replay
