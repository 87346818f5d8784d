// The statements around a place. A plain build shows no access to memory, so what a switch exposed is often
// on the line before or after the operation that it came at.
#pragma once

#include <string>

#include "report/analysis/frames.h"

namespace reweave::replay {

/// Up to three lines, each as "shop.cpp:33  source". Empty unless the frame has its source.
std::string excerpt_around(const report::Frame& frame);

}  // namespace reweave::replay
