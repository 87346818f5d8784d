// Remarks of the engine's that the supervisor looks for.
#pragma once

#include <string_view>

namespace reweave {

/// Begins the remark that says what may have made a replay diverge.
inline constexpr std::string_view kLikelySource = "The likely source is ";

/// Begins the remark on a run that names a file or an address which parallel runs could have used too.
inline constexpr std::string_view kSharedName = "All runs share ";

/// Follows such a name where it is given as a likely source.
inline constexpr std::string_view kSharedByRuns = ", which all runs share";

}  // namespace reweave
