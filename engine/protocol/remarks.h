// Remarks of the engine's that the supervisor looks for.
#pragma once

#include <string_view>

namespace reweave {

/// Begins the remark that says what may have made a replay diverge.
inline constexpr std::string_view kLikelySource = "The likely source is ";

}  // namespace reweave
