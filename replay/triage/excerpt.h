// The statements around a place. A plain build shows no access to memory, so what a switch exposed is often
// on the line before or after the operation that it came at.
#pragma once

#include <span>
#include <string>

#include "report/analysis/frames.h"

namespace reweave::replay {

/// Each place that has its source, with the statement before and after it, in lines like "> shop.cpp:33
/// source".
std::string excerpt_around(std::span<const report::Frame> places);

}  // namespace reweave::replay
