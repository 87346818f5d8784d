// Timers and tickers. One made in a bubble follows its clock and belongs to that run; one made outside takes
// real time, wherever it is used. They are handles, and destroying one does not stop it.
#pragma once

#include <memory>
#include <utility>

#include "reweave/chan.h"
#include "reweave/detail/job.h"

namespace reweave {
namespace detail {

struct Callback;

REWEAVE_API Channel* make_timer(Duration delay, bool repeats, const Location& made);
/// These return whether the timer had something still to deliver.
REWEAVE_API bool reset_timer(Channel* timer, Duration delay);
REWEAVE_API bool stop_timer(Channel* timer);

REWEAVE_API std::shared_ptr<Callback> make_callback(Duration delay, std::unique_ptr<Job> job,
                                                    const Location& made);
REWEAVE_API bool reset_callback(const std::shared_ptr<Callback>& callback, Duration delay);
REWEAVE_API bool stop_callback(Callback& callback);

}  // namespace detail

/// Delivers its due time on chan(), once.
class Timer {
 public:
  explicit Timer(Duration delay, const Location& made = Location::here())
      : channel_(Chan<Time>::adopt(detail::make_timer(delay, false, made))) {}

  /// For after_func.
  explicit Timer(std::shared_ptr<detail::Callback> callback) : callback_(std::move(callback)) {}

  /// Only for receiving. Nil for a timer from after_func.
  [[nodiscard]] const Chan<Time>& chan() const { return channel_; }

  /// Returns false if the value was received already (the function was launched), or the timer was stopped.
  /// Afterwards no old value can be received.
  REWEAVE_INLINE bool stop() const {  // NOLINT(modernize-use-nodiscard)
    return callback_ ? detail::stop_callback(*callback_) : detail::stop_timer(channel_.core());
  }

  /// Stops the timer and starts it again in one step. Returns what stop() would have.
  REWEAVE_INLINE bool reset(Duration delay) const {  // NOLINT(modernize-use-nodiscard)
    return callback_ ? detail::reset_callback(callback_, delay) : detail::reset_timer(channel_.core(), delay);
  }

 private:
  Chan<Time> channel_ = Chan<Time>::nil();
  std::shared_ptr<detail::Callback> callback_;
};

/// Delivers the time on chan() once every period. A slow receiver gets the oldest tick and loses the rest.
class Ticker {
 public:
  /// Throws UsageError unless `period` is positive, as does reset.
  explicit Ticker(Duration period, const Location& made = Location::here())
      : channel_(Chan<Time>::adopt(detail::make_timer(period, true, made))) {}

  [[nodiscard]] const Chan<Time>& chan() const { return channel_; }

  /// Both drop a tick that has not been received.
  REWEAVE_INLINE void stop() const { detail::stop_timer(channel_.core()); }
  REWEAVE_INLINE void reset(Duration period) const { detail::reset_timer(channel_.core(), period); }

 private:
  Chan<Time> channel_;
};

/// The channel of a new Timer.
[[nodiscard]] inline Chan<Time> after(Duration delay, const Location& made = Location::here()) {
  return Chan<Time>::adopt(detail::make_timer(delay, false, made));
}

/// Calls `function` after `delay`, in a task of its own (outside a bubble, a thread).
template <class Function>
REWEAVE_INLINE Timer after_func(Duration delay, Function&& function,
                                const Location& made = Location::here()) {
  return Timer(detail::make_callback(delay, detail::make_job(std::forward<Function>(function)), made));
}

}  // namespace reweave
