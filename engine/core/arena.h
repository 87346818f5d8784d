// The engine's own memory. Nothing here touches the program's heap, so the program sees the same addresses
// whichever strategy runs it.
//
// The engine may start from inside another library's constructor, before its own constructors have run. So
// all of its globals are `constinit`, and the containers here need neither construction nor destruction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

namespace reweave::engine {

/// Fixed, and clear of what the kernel and the sanitizers hand out.
inline constexpr std::uintptr_t kLaneAddress = 0x2e00'0000'0000;
inline constexpr std::uintptr_t kInvocationAddress = 0x2e0f'0000'0000;
inline constexpr std::uintptr_t kArenaAddress = 0x2e10'0000'0000;
inline constexpr std::uintptr_t kStacksAddress = 0x2e20'0000'0000;

/// Maps the arena. Returns false if the address range is not available.
bool map_arena();

/// Zeroed memory, aligned to 16 bytes, that is never freed.
void* allocate_lasting(std::size_t bytes);

/// Memory, aligned to 16 bytes and not zeroed, that is taken back when the next run starts.
void* allocate_for_run(std::size_t bytes);

/// Takes back the last run's memory, and moves to the next epoch.
void reset_run_memory();

/// Differs from run to run within a process, and is never 0 during one.
inline constinit std::uint32_t run_epoch = 0;

template <class T, class... Arguments>
T& make_for_run(Arguments&&... arguments) {
  return *new (allocate_for_run(sizeof(T))) T(std::forward<Arguments>(arguments)...);
}

/// A vector in lasting memory. Clear it at the start of a run; it keeps its capacity.
template <class T>
class Array {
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
    void* larger = allocate_lasting(std::span<const T>(items_, capacity_).size_bytes());
    if (!old.empty()) std::memcpy(larger, old.data(), old.size_bytes());
    items_ = static_cast<T*>(larger);
  }

  T* items_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = 0;
};

/// A hash map that is empty at the start of each run, at no cost: entries carry the epoch that made them.
template <class Value>
class RunMap {
 public:
  /// Adds a zero value if the key is new. The reference holds until the next key is added.
  [[gnu::always_inline]] Value& operator[](std::uint64_t key) {
    if (Value* value = find(key)) [[likely]]
      return *value;
    return add(key);
  }

  [[nodiscard, gnu::always_inline]] Value* find(std::uint64_t key) const {
    if (epoch_ != run_epoch) [[unlikely]]
      return nullptr;
    Entry& entry = slot(key);
    return entry.epoch == run_epoch ? &entry.value : nullptr;
  }

 private:
  struct Entry {
    std::uint64_t key;
    std::uint32_t epoch;
    Value value;
  };

  [[nodiscard, gnu::always_inline]] Entry& slot(std::uint64_t key) const {
    for (std::uint64_t index = (key * 0x9e3779b97f4a7c15ULL) >> 32;; ++index) {
      Entry& entry = entries_[index & mask_];
      if (entry.epoch != run_epoch || entry.key == key) [[likely]]
        return entry;
    }
  }

  [[gnu::noinline]] Value& add(std::uint64_t key) {
    if (std::exchange(epoch_, run_epoch) != run_epoch) size_ = 0;
    if (++size_ > mask_ / 4) grow();
    return (slot(key) = {key, run_epoch, Value{}}).value;
  }

  void grow() {
    const std::span<Entry> old(entries_, entries_ == nullptr ? 0 : mask_ + 1);
    mask_ = old.empty() ? 63 : mask_ * 2 + 1;
    entries_ = static_cast<Entry*>(allocate_lasting((mask_ + std::size_t{1}) * sizeof(Entry)));
    for (const Entry& entry : old) {
      if (entry.epoch == run_epoch) slot(entry.key) = entry;
    }
  }

  Entry* entries_ = nullptr;
  std::uint32_t mask_ = 0;
  std::uint32_t size_ = 0;
  std::uint32_t epoch_ = 0xffffffff;
};

}  // namespace reweave::engine
