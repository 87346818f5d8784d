// What to do when a program ends without reaching the call of reweave::explore that it was started for.
#pragma once

#include <string>
#include <vector>

#include "replay/run/program.h"

namespace reweave::replay {

/// `tried` had the program skip its other calls, and `output` is what it printed then. Returns the variables
/// to try next, in order. First the other calls are really made, in case the way to the test depends on their
/// results. Then, if the test is keyed by a line and its file has only one call, that call is taken for it:
/// the file has been edited.
std::vector<Variables> other_ways_to_test(const Variables& tried, const std::string& output);

}  // namespace reweave::replay
