// A process of the program under test, stopped before `main` or before a test's body, from which runs fork.
#pragma once

#include <deque>
#include <optional>

#include "recorder/runner/job.h"
#include "recorder/runner/program.h"

namespace reweave::recorder {

/// Every method may throw Error.
class Factory {
 public:
  /// Starts the program, and waits for as long as it takes to get ready. May throw Interrupted.
  Factory(Launch launch, InputCopy input, std::uint32_t cpus);
  /// Attaches to a factory that is already serving `control`. `launch` says how to start it again.
  Factory(Launch launch, InputCopy input, Descriptor control);
  ~Factory();
  Factory(const Factory&) = delete;
  Factory& operator=(const Factory&) = delete;

  [[nodiscard]] const Launch& launch() const { return launch_; }
  [[nodiscard]] InputCopy& input() { return input_; }

  /// Made on first use.
  Job& job(std::size_t index);

  /// Finishes a busy job that has answered, and returns it. Null if none has by `timeout`, or on a signal.
  Job* await_any(Nanoseconds timeout);

  /// Ends every job, and starts afresh.
  void restart(Launch launch);

 private:
  void start();
  bool start_with(const Variables& variables);
  bool await_greeting();
  void stop();

  Launch launch_;
  InputCopy input_;
  std::uint32_t cpus_ = 1;
  std::optional<Program> program_;
  Descriptor control_;
  std::deque<Job> jobs_;
  std::size_t turn_ = 0;
};

}  // namespace reweave::recorder
