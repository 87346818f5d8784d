// Notices a worker that has stopped reaching switch points, has it sampled (loop_sampler.h), and in the end
// stops it. It judges by the worker's CPU time and by whether
// the kernel has it asleep, so a loaded machine or a debugger does not set it off.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string_view>

#include "engine/protocol/ids.h"
#include "engine/protocol/outcome.h"
#include "engine/protocol/topic.h"
#include "engine/spin/polling.h"

namespace reweave::engine {

/// Asks a worker to end its run where it stands, if its value is an Ending, or to take a sample, if it is a
/// negated WaitLevel. This is the last real-time signal but one.
inline constexpr int kWatchdogSignal = 63;

class Watchdog {
 public:
  explicit Watchdog(pid_t process) : first_(process), worker_(process) {}

  /// Call many times a second. Returns false if the worker has ignored the signal, and must be killed.
  bool check();

  /// Ending::completed unless the worker has been signalled.
  [[nodiscard]] Ending verdict() const { return verdict_; }

 private:
  [[nodiscard]] bool is_asleep() const;
  void send(int value) const;
  void stop(Ending verdict);
  void follow_baton();

  pid_t first_;
  pid_t worker_;  ///< The process of the run that is running.
  Ending verdict_ = Ending::completed;
  std::uint64_t activity_ = ~std::uint64_t{0};
  Nanoseconds cpu_at_activity_{};
  Nanoseconds last_check_{};
  Nanoseconds asleep_{};
  WaitLevel sampled_ = WaitLevel::none;
};

Topic describe_stall(Ending ending);

}  // namespace reweave::engine
