// Keeps a library's own locks from drowning the search.
//
// One call into OpenSSL makes thousands of steps, among which a strategy hardly ever switches at the few of
// the user's. Where nearly all steps lie in installed libraries or at a few busy places, those places are
// called quiet, and a second search makes no switch at them. It gets most of the first runs. The ordinary
// search keeps the rest, since the bug may lie in the library after all.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "replay/search/planner.h"

namespace reweave::replay {

/// Sorted code addresses.
using QuietSites = std::vector<std::uint64_t>;

/// `make` gives a planner that leaves out the given sites. They outlive it, and may grow.
std::unique_ptr<Planner> make_own_code_first(
    const std::function<std::unique_ptr<Planner>(const QuietSites&)>& make);

}  // namespace reweave::replay
