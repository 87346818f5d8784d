// Channels as the shared library sees them. They carry one word for each value, so none of the user's code
// (a move constructor that takes a lock, say) ever runs in the middle of an operation.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include "reweave/detail/base.h"

namespace reweave::detail {

struct Channel;
using Word = std::uint64_t;

struct Case {
  Channel* channel = nullptr;  ///< Null for a nil channel.
  Word value = 0;
  bool sends = false;
  bool closed = false;  ///< Set by a receive that got no value.
};

inline constexpr std::size_t kNoCase = ~std::size_t{0};

/// A new channel has one reference. `drop` disposes of a value that was never received, and may be null.
REWEAVE_API Channel* make_channel(std::size_t capacity, void (*drop)(Word), std::string_view name,
                                  const Location& made);
REWEAVE_API void retain(Channel* channel) noexcept;
REWEAVE_API void release(Channel* channel) noexcept;
REWEAVE_API void close_channel(Channel* channel);
REWEAVE_API std::size_t size_of(Channel* channel);
REWEAVE_API std::size_t capacity_of(const Channel* channel) noexcept;

/// Carries out one case, waiting for as long as it takes.
REWEAVE_API void transfer(Case& only);

/// Carries out one of the cases and returns its index, or kNoCase if none is ready and `blocks` is false.
REWEAVE_API std::size_t select_case(Case* cases, std::size_t count, bool blocks);

/// A value on its way into a channel. Small plain values travel in the word itself, and others on the heap.
template <class T>
class Parcel {
  static constexpr bool kInWord = std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Word);

 public:
  template <class Value>
  Parcel(std::in_place_t /*tag*/, Value&& value) {
    if constexpr (kInWord) {
      const T converted(std::forward<Value>(value));
      std::memcpy(&word_, std::addressof(converted), sizeof(T));
    } else {
      word_ = reinterpret_cast<Word>(new T(std::forward<Value>(value)));
    }
  }
  Parcel(const Parcel&) = delete;
  Parcel& operator=(const Parcel&) = delete;
  ~Parcel() { drop(word_); }

  [[nodiscard]] Word word() const { return word_; }

  /// Gives up the value, which someone else now owns.
  Word release() { return std::exchange(word_, 0); }

  static T open(Word word) {
    if constexpr (kInWord) {
      std::array<std::byte, sizeof(T)> bytes{};
      std::memcpy(bytes.data(), &word, sizeof(T));
      return std::bit_cast<T>(bytes);
    } else {
      const std::unique_ptr<T> box(reinterpret_cast<T*>(word));
      return std::move(*box);
    }
  }

  static std::optional<T> open(const Case& received) {
    if (received.closed) return std::nullopt;
    return std::optional<T>(std::in_place, open(received.value));
  }

  static void drop([[maybe_unused]] Word word) {
    if constexpr (!kInWord) delete reinterpret_cast<T*>(word);
  }

 private:
  Word word_ = 0;
};

}  // namespace reweave::detail
