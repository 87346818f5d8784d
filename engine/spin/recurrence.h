// Notices that a series of hashes has come round, in constant space. This is Brent's cycle detection ("An
// improved Monte Carlo factorization algorithm", 1980).
#pragma once

#include <cstdint>

namespace reweave::engine {

class Recurrence {
 public:
  static constexpr std::uint32_t kLongestCycle = 256;

  /// Returns the length of the cycle that `value` completes, or 0.
  std::uint32_t add(std::uint64_t value) {
    const bool is_first = window_ == 0;
    const std::uint32_t distance = ++distance_;
    if (!is_first && value == anchor_) {
      distance_ = 0;
      is_recurring_ = true;
      return distance;
    }
    if (distance >= window_) {
      window_ = is_first ? 1 : (window_ < kLongestCycle ? 2 * window_ : kLongestCycle);
      anchor_ = value;
      distance_ = 0;
      is_recurring_ = false;
    }
    return 0;
  }

  /// Whether a cycle has been completed, and the next is not yet overdue.
  [[nodiscard]] bool is_recurring() const { return is_recurring_; }

 private:
  std::uint64_t anchor_ = 0;  ///< The value that later ones are compared with.
  std::uint32_t distance_ = 0;
  std::uint32_t window_ = 0;  ///< The distance at which the anchor moves on.
  bool is_recurring_ = false;
};

}  // namespace reweave::engine
