// What timerfd, setitimer and timer_create have in common.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "engine/core/clock.h"
#include "engine/core/state.h"
#include "engine/platform/raw_syscall.h"

namespace reweave::engine {

/// Like the kernel's, a periodic timer that has fired stays idle until its expiry is collected. Otherwise one
/// that nobody listens to would move the clock for ever.
class IntervalTimer {
 public:
  IntervalTimer(void (*fire)(Timer&), void* owner)
      : timer_{.fire = fire, .owner = owner, .deadline = kNever} {}

  static bool is_valid(const itimerspec& setting) {
    return setting.it_value.tv_sec >= 0 && has_valid_nanoseconds(setting.it_value) &&
           setting.it_interval.tv_sec >= 0 && has_valid_nanoseconds(setting.it_interval);
  }

  /// Fires at once if the time has passed.
  void set(const itimerspec& setting, bool absolute) {
    const VirtualTime second = deadline_after(setting.it_interval);
    period_ = second == kNever ? Nanoseconds::zero() : second - now();
    stop();
    if (setting.it_value.tv_sec == 0 && setting.it_value.tv_nsec == 0) return;
    timer_.deadline = absolute ? deadline_at(setting.it_value) : deadline_after(setting.it_value);
    if (timer_.deadline > now()) {
      arm(timer_, timer_.deadline);
    } else {
      timer_.fire(timer_);
    }
  }

  void stop() { arm(timer_, kNever); }

  [[nodiscard]] itimerspec get() const {
    const VirtualTime next = timer_.deadline > now() ? timer_.deadline : next_after_now();
    return {to_timespec(period_), to_timespec(next == kNever ? Nanoseconds::zero() : next - now())};
  }

  /// Returns how often it has expired since the last call, and lets it fire again.
  std::uint64_t collect() {
    if (timer_.deadline > now()) return 0;
    const std::uint64_t count = expirations();
    arm(timer_, next_after_now());
    return count;
  }

 private:
  [[nodiscard]] std::uint64_t expirations() const {
    return 1 + (period_ > Nanoseconds::zero() ? (now() - timer_.deadline) / period_ : 0);
  }

  [[nodiscard]] VirtualTime next_after_now() const {
    if (period_ == Nanoseconds::zero()) return kNever;
    return deadline_after(period_ - (now() - timer_.deadline) % period_);
  }

  Timer timer_;
  Nanoseconds period_{};
};

}  // namespace reweave::engine
