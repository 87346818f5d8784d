// What `reweave debug` hands to the program that gdb starts, apart from its lane.
#pragma once

namespace reweave {

/// The descriptor on which the run's output is shown. The program's own standard streams lead nowhere when it
/// is started again to go back, so that nothing is printed twice.
inline constexpr int kDebuggerOutput = 200;

}  // namespace reweave
