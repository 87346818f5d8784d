// Tells a child process that is working from one that is stuck.
#pragma once

namespace reweave::engine {

/// Whether a process below this one is running now, or has used the CPU since the call that last set
/// `last_ticks`.
bool descendants_are_working(long& last_ticks);

/// Whether a process below this one is in a sleep that will end by itself.
bool a_descendant_sleeps();

}  // namespace reweave::engine
