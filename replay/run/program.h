// Starts the program under test with the engine inside it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "recorder/model/recording.h"
#include "replay/run/descriptor.h"

namespace reweave::replay {

/// Variables to set on top of this process's environment.
using Variables = std::map<std::string, std::string>;

/// libreweave.so, found relative to this executable.
std::filesystem::path engine_path();

/// The file that the launch's command names. Throws Error if it is missing.
std::filesystem::path locate_program(const recorder::Launch& launch);

/// The same, but it also throws if the file cannot have the engine preloaded.
std::filesystem::path find_program(const recorder::Launch& launch);

/// The executable that is explored: the command's, or the one that it wraps.
std::filesystem::path explored_program(const recorder::Launch& launch);

/// Throws Error if the engine cannot control the executable at `path`, which the message calls `name`.
void check_controllable(const std::filesystem::path& path, std::string_view name);

/// What a program's libraries are told before its first run.
struct Machine {
  std::uint32_t cpus = 1;
  std::optional<std::chrono::seconds> start_time;  ///< Without one, each program takes the real date.
};

/// What loads the engine and tells it which program and test to serve.
Variables engine_variables(const recorder::Launch& launch, const Machine& machine);

/// The program, in a process group of its own and without address randomisation. It ends when this does.
class Program {
 public:
  /// It gets `supervisor` as kSupervisorDescriptor, and both of its outputs go to `output`.
  Program(const recorder::Launch& launch, Variables variables, const Descriptor& supervisor,
          const Descriptor& input, const Descriptor& output);
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Becomes readable when it has ended.
  [[nodiscard]] const Descriptor& handle() const { return handle_; }
  void signal_group(int signal) const;

  /// Kills what is left of its group, and returns its wait status.
  int end();

 private:
  pid_t pid_ = 0;
  Descriptor handle_;
};

}  // namespace reweave::replay
