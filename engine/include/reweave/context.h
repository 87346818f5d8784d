// Cancellation with deadlines, as in Go's context package, built on std::stop_token.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "reweave/chan.h"
#include "reweave/timer.h"

namespace reweave {

enum class ContextError : std::uint8_t { none, cancelled, deadline_exceeded };

/// A handle: copies share one state. It ends when it is cancelled, when its deadline comes, or when its
/// parent ends; for the last, a handle or a child must still exist. Like a channel, it belongs to the side of
/// the bubble's boundary on which it was made.
class Context {
 public:
  /// Ends only when it is cancelled.
  explicit Context(const Location& made = Location::here()) : state_(std::make_shared<State>(made)) {}

  /// Also ends when `parent`, such as a std::jthread's token, is asked to stop.
  explicit Context(const std::stop_token& parent, const Location& made = Location::here()) : Context(made) {
    follow(parent);
  }

  [[nodiscard]] Context with_cancel(const Location& made = Location::here()) const {
    return with_deadline(Time::max(), made);
  }

  [[nodiscard]] Context with_timeout(Duration timeout, const Location& made = Location::here()) const {
    return with_deadline(timeout.after(Time::clock::now()), made);
  }

  /// A child. It keeps this context's deadline if that is earlier.
  [[nodiscard]] Context with_deadline(Time deadline, const Location& made = Location::here()) const {
    Context child(made);
    State& state = *child.state_;
    state.parent = state_;
    state.deadline = std::min(deadline, state_->deadline);
    if (deadline < state_->deadline) {
      const Time now = Time::clock::now();
      if (deadline > now) {
        // The timer keeps the state alive, so a token or a channel that outlives every handle still ends.
        auto expire = [own = child.state_] { own->end(ContextError::deadline_exceeded); };
        state.timer = detail::make_callback(deadline - now, detail::make_job(std::move(expire)),
                                            /*resettable=*/false, made);
      } else {
        const ContextError earlier = error();
        state.end(earlier != ContextError::none ? earlier : ContextError::deadline_exceeded);
      }
    }
    // A step on the parent's channel. Without it, a plain build would not see that this races with a cancel.
    static_cast<void>(done().size());
    child.follow(token());
    return child;
  }

  /// Ends this context and its children. Later calls do nothing.
  void cancel() const { cancel(state_, ContextError::cancelled); }

  /// Closed when the context ends. Only for receiving.
  [[nodiscard]] const Chan<>& done() const { return state_->done; }

  /// Asked to stop when the context ends.
  [[nodiscard]] std::stop_token token() const { return state_->source.get_token(); }

  /// Why it ended.
  [[nodiscard]] ContextError error() const {
    static_cast<void>(state_->done.size());  // A switch point, so that both sides of a tie are explored.
    return state_->error;
  }

  [[nodiscard]] std::optional<Time> deadline() const {
    return state_->deadline != Time::max() ? std::optional(state_->deadline) : std::nullopt;
  }

 private:
  struct State {
    explicit State(const Location& made) : done(0, "of a context", made) {}

    void end(ContextError reason) {
      detail::throw_if(reweave_context_announce_end(done.handle()));
      ContextError expected = ContextError::none;
      if (!error.compare_exchange_strong(expected, reason)) return;
      source.request_stop();
      done.close();
    }

    Chan<> done;
    std::stop_source source;
    std::atomic<ContextError> error = ContextError::none;
    Time deadline = Time::max();
    std::shared_ptr<State> parent;
    detail::Callback timer;
    std::optional<std::stop_callback<std::function<void()>>> link;
  };

  /// Takes its own reference, since a task that it wakes may destroy the caller's handle.
  static void cancel(std::shared_ptr<State> state,  // NOLINT(performance-unnecessary-value-param)
                     ContextError reason) {
    state->end(reason);
    bool was_pending = false;
    if (state->timer) detail::throw_if(reweave_callback_stop(state->timer.get(), &was_pending));
  }

  void follow(const std::stop_token& parent) {
    state_->link.emplace(parent, [child = std::weak_ptr<State>(state_)] {
      if (const std::shared_ptr<State> state = child.lock()) {
        cancel(state, state->parent ? state->parent->error.load() : ContextError::cancelled);
      }
    });
  }

  std::shared_ptr<State> state_;
};

/// Go's t.Context(): it is cancelled when the body of explore has returned, before the cleanups run.
[[nodiscard]] inline Context body_context(const Location& made = Location::here()) {
  struct Cancel {
    void operator()() const { context.cancel(); }
    Context context;
  };
  const auto context_of = [](reweave_job* job) {
    return static_cast<detail::Job<Cancel>*>(job)->function.context;
  };
  reweave_job* canceller = nullptr;
  detail::throw_if(reweave_body_context_find(&canceller));
  if (canceller != nullptr) return context_of(canceller);

  // In an instrumented build these lines have switch points, so another task may set its own context first.
  Context fresh(made);
  std::unique_ptr<reweave_job, detail::DestroyJob> own(detail::make_job(Cancel{fresh}));
  if (reweave_body_context_set(own.get())) {
    own.release();  // NOLINT(bugprone-unused-return-value): the engine owns it now.
    return fresh;
  }
  detail::throw_if(reweave_body_context_find(&canceller));
  if (canceller != nullptr) return context_of(canceller);
  fresh.cancel();
  return fresh;
}

}  // namespace reweave
