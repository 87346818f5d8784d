// Turns fatal signals, and the watchdog's, into endings with a stack.
#pragma once

namespace reweave::engine {

/// Leaves alone any signal that already has a handler. Forked workers inherit the handlers and their stack.
void catch_crashes();

}  // namespace reweave::engine
