// Channels, with the rules of Go's.
#pragma once

#include <cstddef>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>

#include "reweave/detail/error.h"
#include "reweave/detail/packed_value.h"

namespace reweave {

/// The value of a channel that only signals.
struct Signal {};

/// A handle: copies refer to the same channel, which lives as long as any of them. One that was moved from
/// is nil.
///
/// A channel made in a bubble belongs to that run. Waiting on it is durable, and using it from anywhere else
/// throws UsageError. A channel made outside works for threads and tasks alike, but a task that waits on it
/// is externally blocked: it holds wait() and the clock.
template <class T = Signal>
class Chan {
 public:
  class Iterator;

  /// Unbuffered: a send waits for its receive.
  Chan(const Location& made = Location::here())  // NOLINT(google-explicit-constructor): allows `= {}`.
      : Chan(0, {}, made) {}

  /// Holds up to `capacity` values. Reports use `name`, if there is one.
  explicit Chan(std::size_t capacity, std::string_view name = {}, const Location& made = Location::here()) {
    detail::throw_if(reweave_channel_create(capacity, &detail::PackedValue<T>::drop, detail::to_c(name),
                                            detail::to_c(made), &channel_));
  }

  /// No channel: sends and receives wait for ever, and select ignores it.
  static Chan nil() { return adopt(nullptr); }

  Chan(const Chan& other) noexcept : channel_(other.channel_) { reweave_channel_retain(channel_); }
  Chan(Chan&& other) noexcept : channel_(std::exchange(other.channel_, nullptr)) {}
  Chan& operator=(Chan other) noexcept {
    std::swap(channel_, other.channel_);
    return *this;
  }
  ~Chan() {
    if (channel_ != nullptr) reweave_channel_release(channel_);
  }

  /// Waits for a receiver, or for room. Throws UsageError if the channel is closed, or gets closed meanwhile.
  REWEAVE_INLINE void send(T value) const {
    detail::PackedValue<T> packed(std::in_place, std::move(value));
    reweave_case only{channel_, packed.word(), true, false};
    detail::throw_if(reweave_transfer(&only));
    packed.release();
  }

  /// Waits for a value. Empty once the channel is closed and drained.
  REWEAVE_INLINE std::optional<T> recv() const {  // NOLINT(modernize-use-nodiscard)
    reweave_case only{channel_, 0, false, false};
    detail::throw_if(reweave_transfer(&only));
    return detail::PackedValue<T>::unpack(only);
  }

  /// Throws UsageError if the channel is nil or already closed.
  REWEAVE_INLINE void close() const { detail::throw_if(reweave_channel_close(channel_)); }

  /// The number of values in the buffer.
  [[nodiscard]] REWEAVE_INLINE std::size_t size() const { return reweave_channel_size(channel_); }
  [[nodiscard]] std::size_t capacity() const noexcept { return reweave_channel_capacity(channel_); }

  /// False for nil.
  explicit operator bool() const noexcept { return channel_ != nullptr; }
  bool operator==(const Chan&) const = default;

  /// `for (T& value : channel)` receives until the channel is closed and drained.
  [[nodiscard]] REWEAVE_INLINE Iterator begin() const { return Iterator(*this); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

  // For the rest of the library.
  [[nodiscard]] reweave_channel* handle() const noexcept { return channel_; }
  static Chan adopt(reweave_channel* channel) noexcept { return Chan(std::in_place, channel); }

 private:
  Chan(std::in_place_t /*tag*/, reweave_channel* channel) noexcept : channel_(channel) {}

  reweave_channel* channel_ = nullptr;
};

template <class T>
class Chan<T>::Iterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  REWEAVE_INLINE explicit Iterator(Chan channel) : channel_(std::move(channel)), value_(channel_.recv()) {}

  T& operator*() const { return *value_; }
  REWEAVE_INLINE Iterator& operator++() {
    value_.reset();
    if (std::optional<T> next = channel_.recv()) value_.emplace(std::move(*next));
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !value_; }

 private:
  Chan channel_;
  mutable std::optional<T> value_;
};

}  // namespace reweave
