// Commands that only start the real program: `env X=1 ./test`, `sh -c`, a script.
//
// A run that turns out to be one scouts instead. The wrapper runs natively until one of its descendants
// starts a thread, or until it replaces itself with another program. The run ends with that program's path,
// and the supervisor starts the command again with the engine dormant in every other executable.
#pragma once

#include <string>
#include <vector>

#include "engine/system/call.h"

namespace reweave::engine {

/// Whether this process is part of a wrapper, so that the engine must leave it alone.
bool is_dormant();

/// For a dormant process: call before its `main`, and when it starts a thread.
void note_dormant_start();
void note_dormant_thread();

/// For a dormant process that calls exec: `variables`, with those that carry the engine put back.
class CarriedVariables {
 public:
  explicit CarriedVariables(char* const* variables);
  [[nodiscard]] char* const* get() const { return list_.empty() ? given_ : list_.data(); }

 private:
  char* const* given_;
  std::vector<char*> list_;
  std::string preload_;
};

/// Call in the real program before it becomes a factory, while the environment still names it.
void note_wrapping();

/// Call in the root task, before `main`. Does not return if the program is a shell or the like.
void scout_if_launcher(char* const* arguments);

/// execve.
long replace_program(const Call& call);

}  // namespace reweave::engine
