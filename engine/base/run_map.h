#pragma once

#include "engine/base/containers.h"

namespace reweave::engine {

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
