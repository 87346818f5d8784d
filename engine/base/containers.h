// Containers in the arena. They need no destructor: their memory goes with the run, or lasts as long as the
// worker.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "engine/base/arena.h"

namespace reweave::engine {

template <class T, Lifetime Span = Lifetime::run>
class Vector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  [[nodiscard]] std::uint32_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* begin() const { return items_; }
  [[nodiscard]] T* end() const { return items_ + size_; }
  [[nodiscard]] T& back() const { return items_[size_ - 1]; }
  T& operator[](std::size_t index) const { return items_[index]; }

  void clear() { size_ = 0; }
  T pop() { return items_[--size_]; }
  void push(T item) {
    if (size_ == capacity_) [[unlikely]]
      grow();
    items_[size_++] = item;
  }

 private:
  [[gnu::noinline]] void grow() {
    capacity_ = capacity_ == 0 ? 16 : capacity_ * 2;
    const std::span<const T> old(items_, size_);
    void* larger = allocate<Span>(std::span<const T>(items_, capacity_).size_bytes());
    if (!old.empty()) std::memcpy(larger, old.data(), old.size_bytes());
    items_ = static_cast<T*>(larger);
  }

  T* items_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = 0;
};

template <class T>
using LastingVector = Vector<T, Lifetime::worker>;

/// A hash map in the run's memory, with open addressing. Nothing is ever removed.
template <class Value>
class Map {
 public:
  /// Adds a zero value if the key is new. The reference holds until the next key is added.
  [[gnu::always_inline]] Value& operator[](std::uint64_t key) {
    if (Value* value = find(key)) [[likely]]
      return *value;
    return add(key);
  }

  [[nodiscard, gnu::always_inline]] Value* find(std::uint64_t key) const {
    if (entries_ == nullptr) [[unlikely]]
      return nullptr;
    Entry& entry = slot(key);
    return entry.is_used ? &entry.value : nullptr;
  }

  /// Calls `action` with each key and its value, in no particular order.
  template <class Action>
  void for_each(Action action) const {
    for (Entry& entry : std::span(entries_, entries_ == nullptr ? 0 : mask_ + 1)) {
      if (entry.is_used) action(entry.key, entry.value);
    }
  }

  /// Makes room for `count` keys at once, which is quicker than growing step by step.
  void reserve(std::uint32_t count) {
    if (count > mask_ / 3) resize(std::bit_ceil(3 * count + 1));
  }

 private:
  struct Entry {
    std::uint64_t key;
    bool is_used;
    Value value;
  };

  [[nodiscard, gnu::always_inline]] Entry& slot(std::uint64_t key) const {
    for (std::uint64_t index = (key * 0x9e3779b97f4a7c15ULL) >> 32;; ++index) {
      Entry& entry = entries_[index & mask_];
      if (entry.key == key || !entry.is_used) [[likely]]
        return entry;
    }
  }

  [[gnu::noinline]] Value& add(std::uint64_t key) {
    if (++size_ > mask_ / 3) resize(entries_ == nullptr ? 32 : 2 * (mask_ + 1));
    return (slot(key) = {key, true, Value{}}).value;
  }

  /// `slots` is a power of two.
  void resize(std::uint32_t slots) {
    const std::span<Entry> old(entries_, entries_ == nullptr ? 0 : mask_ + 1);
    mask_ = slots - 1;
    const std::size_t bytes = (mask_ + std::size_t{1}) * sizeof(Entry);
    entries_ = static_cast<Entry*>(std::memset(allocate_for_run(bytes), 0, bytes));
    for (const Entry& entry : old) {
      if (entry.is_used) slot(entry.key) = entry;
    }
  }

  Entry* entries_ = nullptr;
  std::uint32_t mask_ = 0;
  std::uint32_t size_ = 0;
};

/// A T that is made when it is first used. Only that place needs to know what a T is.
template <class T, Lifetime Span = Lifetime::run>
class Lazy {
 public:
  T& operator*() {
    if (value_ == nullptr) [[unlikely]]
      value_ = new (allocate<Span>(sizeof(T))) T;
    return *value_;
  }

  /// Null if it has not been used.
  [[nodiscard]] T* if_made() const { return value_; }

 private:
  T* value_ = nullptr;
};

}  // namespace reweave::engine
