// Finds the program that a recording is of, among those that a command starts.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "replay/run/command.h"
#include "replay/run/session.h"

namespace reweave::replay {

/// How to start the recording's command, or `words` in its place if that is not empty. A program that is
/// named alone gets the recorded arguments. Throws recorder::Error.
recorder::Launch launch_for(const recorder::Recording& recording, const std::vector<std::string>& words);

class Target {
 public:
  /// `recording` must outlive this.
  explicit Target(const recorder::Recording& recording) : recording_(&recording) {}

  /// True for the first offer of the recorded program.
  bool claim(const Offer& offer);
  /// The program that was claimed turned out to be a step of preparation.
  void release() { is_claimed_ = false; }
  [[nodiscard]] bool is_claimed() const { return is_claimed_; }

 private:
  const recorder::Recording* recording_;
  std::atomic<bool> is_claimed_ = false;
  pid_t claimed_ = 0;
};

/// Whether a program that a command started was only a part of a wrapper, whose exit status is the wrapper's
/// business.
bool is_part_of_wrapper(Position position, const Outcome& first_run);

/// Runs the command once. `use` gets the recorded program, and returns the run that the wrapper is to see.
/// All other programs run natively. Throws recorder::Error if the program is never started.
void with_recorded_program(const recorder::Recording& recording, const recorder::Launch& launch,
                           const std::function<recorder::Run(Session&)>& use);

/// A wrapper's own ending, as a recording without steps.
recorder::Recording recording_of_wrapper(recorder::Launch launch, const CommandEnd& end);

}  // namespace reweave::replay
