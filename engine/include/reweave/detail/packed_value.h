// How a value of any type is packed into the one word that a channel of the C interface carries.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "reweave/detail/abi.h"

namespace reweave::detail {

using Word = std::uint64_t;

/// A value on its way into a channel. Small plain values travel in the word itself, and others on the heap.
template <class T>
class PackedValue {
  static constexpr bool kInWord = std::is_trivially_copyable_v<T> && sizeof(T) <= sizeof(Word);

 public:
  template <class Value>
  PackedValue(std::in_place_t /*tag*/, Value&& value) {
    if constexpr (kInWord) {
      const T converted(std::forward<Value>(value));
      std::memcpy(&word_, std::addressof(converted), sizeof(T));
    } else {
      word_ = reinterpret_cast<Word>(new T(std::forward<Value>(value)));
    }
  }
  PackedValue(const PackedValue&) = delete;
  PackedValue& operator=(const PackedValue&) = delete;
  ~PackedValue() { drop(word_); }

  [[nodiscard]] Word word() const { return word_; }

  /// Gives up the value, which someone else now owns.
  Word release() { return std::exchange(word_, 0); }

  static T unpack(Word word) {
    if constexpr (kInWord) {
      std::array<std::byte, sizeof(T)> bytes{};
      std::memcpy(bytes.data(), &word, sizeof(T));
      return std::bit_cast<T>(bytes);
    } else {
      const std::unique_ptr<T> box(reinterpret_cast<T*>(word));
      return std::move(*box);
    }
  }

  static std::optional<T> unpack(const reweave_case& received) {
    if (received.closed) return std::nullopt;
    return std::optional<T>(std::in_place, unpack(received.value));
  }

  static void drop([[maybe_unused]] Word word) {
    if constexpr (!kInWord) delete reinterpret_cast<T*>(word);
  }

 private:
  Word word_ = 0;
};

}  // namespace reweave::detail
