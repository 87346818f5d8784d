// Turns fatal signals, and the watchdog's, into endings with a stack.
#pragma once

namespace reweave::engine {

/// A handler of the program's is still called. Forked workers inherit the handlers and their stack.
void catch_crashes();

}  // namespace reweave::engine
