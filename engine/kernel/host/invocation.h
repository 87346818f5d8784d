// The program's arguments and environment.
//
// The kernel puts them above the stack, where their addresses depend on the length of every variable and of
// the program's path. A run gets copies at fixed addresses instead, without the variables that brought the
// engine in.
#pragma once

namespace reweave::engine {

/// As the kernel gave them. Neither the lists nor their texts are ever changed, but for a Position.
char** original_arguments();
char** original_variables();

/// For a lane that has its scratch folder. Makes the copies, and points `environ` and Worker::arguments at
/// them.
void copy_invocation();

}  // namespace reweave::engine
