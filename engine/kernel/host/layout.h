// Places the heap, the stacks and new mappings by Setup::layout_seed, as address randomisation would.
//
// Each keeps its inner order. The heap and the main stack move by whole pages. The executable and its
// libraries were loaded before the first run, and stay where they are.
#pragma once

#include <cstddef>

namespace reweave::engine {

/// Call at the start of a run, in a process that has made none with another layout.
void shift_layout();

/// How much of the main thread's stack to leave unused.
std::size_t main_stack_gap();

}  // namespace reweave::engine
