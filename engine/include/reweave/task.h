// Starting tasks, waiting for them, and checking what they did.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "reweave/detail/base.h"
#include "reweave/detail/job.h"

namespace reweave {
namespace detail {

REWEAVE_API void start(std::unique_ptr<Job> job);
REWEAVE_API void add_cleanup(std::unique_ptr<Job> job);

}  // namespace detail

/// What check and fail throw outside a bubble.
class REWEAVE_API CheckFailed : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// Whether the caller is a task.
[[nodiscard]] REWEAVE_API bool in_bubble() noexcept;

/// Calls `function` in a new task (outside a bubble, a detached thread).
template <class Function>
REWEAVE_INLINE void spawn(Function&& function) {
  detail::start(detail::make_job(std::forward<Function>(function)));
}

/// Returns once every other task is durably blocked or finished. It never moves the clock. Throws UsageError
/// outside a bubble.
REWEAVE_API void wait();

/// Sleeps for `duration`, and then waits.
REWEAVE_API void advance(Duration duration);

/// Ends the run at once with the verdict `failure`. No destructor runs.
[[noreturn]] REWEAVE_API void fail(std::string_view message, const Location& where = Location::here());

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
  detail::add_cleanup(detail::make_job(std::forward<Function>(function)));
}

/// Counts work that is under way. While its count is above zero it belongs to the side of the bubble's
/// boundary that raised it, and changing it from the other side throws UsageError. Waiting for a count that
/// was raised outside is not durable.
class WaitGroup {
 public:
  WaitGroup(const Location& made = Location::here()) : made_(made) {}  // NOLINT(google-explicit-constructor)
  WaitGroup(const WaitGroup&) = delete;
  WaitGroup& operator=(const WaitGroup&) = delete;
  ~WaitGroup() = default;

  /// Throws UsageError if the count would go below zero.
  REWEAVE_API void add(std::int64_t change = 1);
  REWEAVE_INLINE void done() { add(-1); }

  /// Returns once the count is zero.
  REWEAVE_API void wait();

  /// Spawns `function`, and counts it until it has returned and its captures are destroyed.
  template <class Function>
  REWEAVE_INLINE void spawn(Function&& function) {
    start(detail::make_job(std::forward<Function>(function)));
  }

 private:
  friend struct WaitGroupAccess;

  REWEAVE_API void start(std::unique_ptr<detail::Job> job);

  std::int64_t count_ = 0;
  std::uint32_t home_ = 0;    ///< The run that raised the count, or 0 for the outside.
  std::uint32_t rounds_ = 0;  ///< How often a count raised outside has come back to zero.
  std::uint32_t object_run_ = 0;
  void* object_ = nullptr;  ///< What stands for this group in the trace of `object_run_`.
  Location made_;
};

}  // namespace reweave
