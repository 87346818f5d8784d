// The user's coroutines that were suspended when a run got stuck.
#pragma once

#include <vector>

#include "report/analysis/explanation.h"

namespace reweave::report {

/// In the order of their lines. `waits` tell which coroutines were running instead.
std::vector<Explanation::Suspended> suspended_coroutines(const Names& names,
                                                         const std::vector<Explanation::Wait>& waits);

}  // namespace reweave::report
