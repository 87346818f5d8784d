// Tells from its file whether the engine can be loaded into a program, and run it.
#pragma once

#include <string_view>

namespace reweave::engine {

/// Completes "since", as "it is linked statically" does. Empty if nothing stands in the way, or if the kernel
/// will not execute the file. For a script, it is about the interpreter.
std::string_view obstacle_to_control(int folder, const char* path);

}  // namespace reweave::engine
