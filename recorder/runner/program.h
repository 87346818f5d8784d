// Starts the program under test with the engine inside it.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "recorder/model/recording.h"
#include "recorder/runner/descriptor.h"

namespace reweave::recorder {

/// Variables to set on top of this process's environment.
using Variables = std::map<std::string, std::string>;

/// libreweave.so, found relative to this executable.
std::filesystem::path engine_path();

/// The file that the launch's command names. Throws Error if it is missing, or cannot have the engine
/// preloaded.
std::filesystem::path find_program(const Launch& launch);

/// What loads the engine and tells it which program and test to serve. Add kControlVariable or
/// kDirectVariable.
Variables engine_variables(const Launch& launch, std::uint32_t cpus);

/// The program, in a process group of its own and without address randomisation. It ends when this does.
class Program {
 public:
  /// It gets `control` as the socket of kControlVariable.
  Program(const Launch& launch, Variables variables, const Descriptor& control);
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  /// Gives it a moment to end by itself, kills it otherwise, and returns its wait status.
  int end();

  /// What it wrote before it began to serve.
  [[nodiscard]] std::string output() const;

 private:
  Descriptor output_ = memory_file("reweave start-up output");
  pid_t pid_ = 0;
};

}  // namespace reweave::recorder
