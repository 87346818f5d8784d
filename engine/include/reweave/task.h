// Starting tasks, waiting for them, and checking what they did.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "reweave/detail/base.h"
#include "reweave/detail/error.h"
#include "reweave/detail/job.h"

namespace reweave {

/// Whether the caller is a task.
[[nodiscard]] inline bool in_bubble() noexcept { return reweave_in_bubble(); }

/// Calls `function` in a new task (outside a bubble, a detached thread).
template <class Function>
REWEAVE_INLINE void spawn(Function&& function) {
  detail::throw_if(reweave_spawn(detail::make_job(std::forward<Function>(function))));
}

/// Returns once every other task is durably blocked or finished. It never moves the clock. Throws UsageError
/// outside a bubble.
REWEAVE_INLINE void wait() { detail::throw_if(reweave_wait()); }

/// Sleeps for `duration`, and then waits.
REWEAVE_INLINE void advance(Duration duration) { detail::throw_if(reweave_advance(detail::to_c(duration))); }

/// Ends the run at once with the verdict `failure`. No destructor runs.
[[noreturn]] inline void fail(std::string_view message, const Location& where = Location::here()) {
  detail::throw_error(reweave_fail(detail::to_c(message), detail::to_c(where)));
}

/// Fails unless `condition` holds.
template <class Condition>
REWEAVE_INLINE void check(const Condition& condition, std::string_view message = {},
                          const Location& where = Location::here()) {
  if (!static_cast<bool>(condition)) fail(message, where);
}

/// Calls `function` when the body of explore has returned, while the clock still runs. The last one added is
/// called first. The body's local variables are gone by then, so capture by value.
template <class Function>
void cleanup(Function&& function) {
  detail::throw_if(reweave_add_cleanup(detail::make_job(std::forward<Function>(function))));
}

/// Counts work that is under way. While its count is above zero it belongs to the side of the bubble's
/// boundary that raised it, and changing it from the other side throws UsageError. Waiting for a count that
/// was raised outside is not durable.
class WaitGroup {
 public:
  WaitGroup(const Location& made = Location::here())  // NOLINT(google-explicit-constructor)
      : state_{detail::to_c(made), 0, 0, 0, 0, nullptr} {}
  WaitGroup(const WaitGroup&) = delete;
  WaitGroup& operator=(const WaitGroup&) = delete;
  ~WaitGroup() = default;

  /// Throws UsageError if the count would go below zero.
  REWEAVE_INLINE void add(std::int64_t change = 1) {
    detail::throw_if(reweave_wait_group_add(&state_, change));
  }
  REWEAVE_INLINE void done() { add(-1); }

  /// Returns once the count is zero.
  REWEAVE_INLINE void wait() { detail::throw_if(reweave_wait_group_wait(&state_)); }

  /// Spawns `function`, and counts it until it has returned and its captures are destroyed.
  template <class Function>
  REWEAVE_INLINE void spawn(Function&& function) {
    detail::throw_if(reweave_wait_group_spawn(&state_, detail::make_job(std::forward<Function>(function))));
  }

 private:
  reweave_wait_group state_;
};

}  // namespace reweave
