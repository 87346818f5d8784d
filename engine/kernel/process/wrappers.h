// exec in a wrapper, which has to pass the engine on even if it clears the environment.
#pragma once

#include <string>
#include <vector>

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// `variables`, with those that carry the engine put back if this process is a wrapper.
class CarriedVariables {
 public:
  explicit CarriedVariables(char* const* variables, bool is_wrapper);
  [[nodiscard]] char* const* get() const { return list_.empty() ? given_ : list_.data(); }

 private:
  char* const* given_;
  std::vector<char*> list_;
  std::string preload_;
};

/// For a factory, before its lanes take their own: keeps the standard streams and the supervisor's socket, in
/// case the program turns out to be a wrapper.
void keep_wrapper_files();

/// execve. A program that has started no thread and no child is a wrapper, so its run leaves the bubble and
/// goes on natively, with the streams and the environment that it was started with.
long replace_program(const Call& call);

/// In a child process.
void close_wrapper_files();

}  // namespace reweave::engine
