// Redirects the calls that modules make of each other's functions.
//
// It is for functions that cannot be interposed: their names are not known in advance, or a definition in the
// engine would keep the linker from giving the program the library that has them.
#pragma once

namespace reweave::engine::memory {

/// Asks `replacement` about each imported function. Unless the answer is null,
/// calls go there from then on. Does nothing if no module has been loaded since the last call.
void redirect_imports(void* (*replacement)(const char* symbol));

}  // namespace reweave::engine::memory
