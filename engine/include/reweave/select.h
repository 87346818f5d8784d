// Waiting on several channels at once:
//
//     reweave::select(reweave::on_recv(jobs, [&](std::optional<Job> job) { ... }),
//                     reweave::on_send(results, value, [&] { ... }),
//                     reweave::on_recv(reweave::after(1s), [&] { ... }),
//                     reweave::otherwise([&] { ... }));
//
// A case refers to its channel and its value, so write it in the call of select itself.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include "reweave/chan.h"

namespace reweave {
namespace detail {

struct DoNothing {
  void operator()() const {}
};

template <class T, class Handler>
struct RecvCase {
  reweave_channel* channel;
  Handler handler;

  [[nodiscard]] reweave_case describe() const { return {channel, 0, false, false}; }
  void not_taken() {}
  REWEAVE_INLINE void take(const reweave_case& done) {
    std::optional<T> value = PackedValue<T>::unpack(done);
    if constexpr (std::is_invocable_v<Handler&, std::optional<T>>) {
      handler(std::move(value));
    } else {
      static_assert(std::is_invocable_v<Handler&>, "on_recv's handler takes a std::optional<T>, or nothing");
      handler();
    }
  }
};

template <class T, class Handler>
struct SendCase {
  reweave_channel* channel;
  PackedValue<T> packed;
  T* source;  ///< What the value was moved from, if anything.
  Handler handler;

  [[nodiscard]] reweave_case describe() const { return {channel, packed.word(), true, false}; }
  void not_taken() {
    if constexpr (std::is_move_assignable_v<T>) {
      if (source != nullptr) *source = PackedValue<T>::unpack(packed.release());
    }
  }
  REWEAVE_INLINE void take(const reweave_case& /*done*/) {
    packed.release();
    handler();
  }
};

template <class Handler>
struct DefaultCase {
  Handler handler;

  [[nodiscard]] reweave_case describe() const { return {}; }
  void not_taken() {}
  REWEAVE_INLINE void take(const reweave_case& /*done*/) { handler(); }
};

template <class Clause>
inline constexpr bool kIsDefault = false;
template <class Handler>
inline constexpr bool kIsDefault<DefaultCase<Handler>> = true;

}  // namespace detail

/// `handler` takes a std::optional<T>, which is empty if the channel is closed and drained, or no argument.
template <class T, class Handler = detail::DoNothing>
[[nodiscard]] detail::RecvCase<T, Handler> on_recv(const Chan<T>& channel, Handler handler = {}) {
  return {channel.handle(), std::move(handler)};
}

/// If another case is taken, a `value` that was given with std::move is put back.
template <class T, class Handler = detail::DoNothing>
[[nodiscard]] detail::SendCase<T, Handler> on_send(const Chan<T>& channel, std::type_identity_t<T>&& value,
                                                   Handler handler = {}) {
  T* const source = std::addressof(value);
  return {channel.handle(), {std::in_place, std::move(value)}, source, std::move(handler)};
}

template <class T, class Handler = detail::DoNothing>
[[nodiscard]] detail::SendCase<T, Handler> on_send(const Chan<T>& channel,
                                                   const std::type_identity_t<T>& value,
                                                   Handler handler = {}) {
  return {channel.handle(), {std::in_place, value}, nullptr, std::move(handler)};
}

/// Go's `default`: taken if no other case is ready, so the select never waits.
template <class Handler = detail::DoNothing>
[[nodiscard]] detail::DefaultCase<Handler> otherwise(Handler handler = {}) {
  return {std::move(handler)};
}

/// Waits until a case is ready, carries it out, calls its handler, and returns its position from 0. Which of
/// several ready cases is taken is a recorded choice in a bubble, and random outside.
template <class... Cases>
REWEAVE_INLINE std::size_t select(Cases&&... cases) {
  static_assert((!std::is_reference_v<Cases> && ...), "write each case in the call of select");
  constexpr int kDefaults = (0 + ... + (detail::kIsDefault<Cases> ? 1 : 0));
  static_assert(kDefaults <= 1, "a select has at most one otherwise()");

  std::array<reweave_case, sizeof...(Cases)> described{cases.describe()...};
  std::size_t selected;  // Only this copy has its address taken, so `taken` can stay in a register.
  detail::throw_if(reweave_select(described.data(), described.size(), kDefaults == 0, &selected));
  std::size_t taken = selected;
  [[maybe_unused]] std::size_t index = 0;
  if (taken == REWEAVE_NO_CASE) ((taken = detail::kIsDefault<Cases> ? index : taken, ++index), ...);
  index = 0;
  ((index++ != taken ? cases.not_taken() : void()), ...);
  index = 0;
  ((index++ == taken ? cases.take(described[taken]) : void()), ...);
  return taken;
}

}  // namespace reweave
