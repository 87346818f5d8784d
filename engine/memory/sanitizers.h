// Lets a program that was built with AddressSanitizer, LeakSanitizer or UBSan run in a bubble, and makes a
// report of theirs a failure with stacks.
#pragma once

namespace reweave::engine::memory {

/// For a factory, before it makes fibers.
void meet_sanitizers();

}  // namespace reweave::engine::memory
