// Decides which other moves the nodes of the path need. A `step` here comes after all of the history: it has
// just been made, or a blocked task is waiting to make it.
#pragma once

#include "engine/strategy/exhaustive/history.h"

namespace reweave::engine::exhaustive {

/// For each earlier step that `step` could have come before, makes sure that a run will reverse the two.
void reverse_races(Exploration& search, const History& history, const Step& step, Vector<StepIndex>& scratch);

/// As reverse_races, for a search under a bound on preemptions.
void allow_switches(Exploration& search, const History& history, const Step& step);

/// Wants every move at a node that is enabled and awake, if the bound allows that.
void expand(Exploration& search, const ChoicePoint& at);

}  // namespace reweave::engine::exhaustive
