// Which unwinder the engine uses.
//
// The program's exceptions pass through the engine's frames, whose clean-up code must talk to the unwinder
// that is at work: GCC's or LLVM's. So the engine uses the program's. It has a copy of its own for a program
// that has loaded none, since loading the system's could shut out a newer one that a plug-in needs.
#pragma once

namespace reweave::engine {

/// Call before forking workers. If the program may end a thread early, this loads the library that glibc
/// would otherwise load for that in each run.
void prepare_unwinder();

}  // namespace reweave::engine
