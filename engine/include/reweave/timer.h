// Timers and tickers. One made in a bubble follows its clock and belongs to that run; one made outside takes
// real time, wherever it is used. They are handles, and destroying one does not stop it.
#pragma once

#include <memory>
#include <utility>

#include "reweave/chan.h"
#include "reweave/detail/job.h"

namespace reweave {
namespace detail {

inline Chan<Time> make_timer(Duration delay, bool repeats, const Location& made) {
  reweave_channel* timer = nullptr;
  throw_if(reweave_timer_create(to_c(delay), repeats, to_c(made), &timer));
  return Chan<Time>::adopt(timer);
}

struct ReleaseCallback {
  void operator()(reweave_callback* callback) const noexcept { reweave_callback_release(callback); }
};
using Callback = std::unique_ptr<reweave_callback, ReleaseCallback>;

REWEAVE_INLINE Callback make_callback(Duration delay, reweave_job* job, bool resettable,
                                      const Location& made) {
  reweave_callback* callback = nullptr;
  throw_if(reweave_callback_create(to_c(delay), job, resettable, to_c(made), &callback));
  return Callback(callback);
}

}  // namespace detail

/// Delivers its due time on chan(), once.
class Timer {
 public:
  explicit Timer(Duration delay, const Location& made = Location::here())
      : channel_(detail::make_timer(delay, false, made)) {}

  /// For after_func.
  explicit Timer(detail::Callback callback) : callback_(std::move(callback)) {}

  /// Only for receiving. Nil for a timer from after_func.
  [[nodiscard]] const Chan<Time>& chan() const { return channel_; }

  /// Returns false if the value was received already (the function was launched), or the timer was stopped.
  /// Afterwards no old value can be received.
  REWEAVE_INLINE bool stop() const {  // NOLINT(modernize-use-nodiscard)
    bool was_pending = false;
    detail::throw_if(callback_ ? reweave_callback_stop(callback_.get(), &was_pending)
                               : reweave_timer_stop(channel_.handle(), &was_pending));
    return was_pending;
  }

  /// Stops the timer and starts it again in one step. Returns what stop() would have.
  REWEAVE_INLINE bool reset(Duration delay) const {  // NOLINT(modernize-use-nodiscard)
    bool was_pending = false;
    detail::throw_if(callback_ ? reweave_callback_reset(callback_.get(), detail::to_c(delay), &was_pending)
                               : reweave_timer_reset(channel_.handle(), detail::to_c(delay), &was_pending));
    return was_pending;
  }

 private:
  Chan<Time> channel_ = Chan<Time>::nil();
  std::shared_ptr<reweave_callback> callback_;
};

/// Delivers the time on chan() once every period. A slow receiver gets the oldest tick and loses the rest.
class Ticker {
 public:
  /// Throws UsageError unless `period` is positive, as does reset.
  explicit Ticker(Duration period, const Location& made = Location::here())
      : channel_(detail::make_timer(period, true, made)) {}

  [[nodiscard]] const Chan<Time>& chan() const { return channel_; }

  /// Both drop a tick that has not been received.
  REWEAVE_INLINE void stop() const {
    bool was_pending = false;
    detail::throw_if(reweave_timer_stop(channel_.handle(), &was_pending));
  }
  REWEAVE_INLINE void reset(Duration period) const {
    bool was_pending = false;
    detail::throw_if(reweave_timer_reset(channel_.handle(), detail::to_c(period), &was_pending));
  }

 private:
  Chan<Time> channel_;
};

/// The channel of a new Timer.
[[nodiscard]] inline Chan<Time> after(Duration delay, const Location& made = Location::here()) {
  return detail::make_timer(delay, false, made);
}

/// Calls `function` after `delay`, in a task of its own (outside a bubble, a thread).
template <class Function>
REWEAVE_INLINE Timer after_func(Duration delay, Function&& function,
                                const Location& made = Location::here()) {
  return Timer(detail::make_callback(delay, detail::make_job(std::forward<Function>(function)),
                                     /*resettable=*/true, made));
}

}  // namespace reweave
