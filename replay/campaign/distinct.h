// Counts distinct hashes in bounded memory: exactly at first, and then from the smallest ones kept
// (Bar-Yossef, Jayram, Kumar, Sivakumar and Trevisan, RANDOM 2002), to within about 2%.
#pragma once

#include <cmath>
#include <cstdint>
#include <set>

#include "engine/protocol/ids.h"

namespace reweave::replay {

class DistinctCount {
 public:
  void add(std::uint64_t hash) {
    hash = fold(fold(hash, kKept), hash);
    if (hash >= bound_ || !smallest_.insert(hash).second || smallest_.size() <= kKept) return;
    bound_ = smallest_.extract(std::prev(smallest_.end())).value();
  }

  [[nodiscard]] bool is_exact() const { return bound_ == kNoBound; }

  [[nodiscard]] std::uint64_t count() const {
    if (is_exact()) return smallest_.size();
    return static_cast<std::uint64_t>(kKept / std::ldexp(static_cast<double>(bound_), -64));
  }

 private:
  static constexpr std::uint64_t kKept = 10'000;
  static constexpr std::uint64_t kNoBound = ~std::uint64_t{0};

  std::set<std::uint64_t> smallest_;
  std::uint64_t bound_ = kNoBound;
};

}  // namespace reweave::replay
