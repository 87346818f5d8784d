// The engine's generator. The standard distributions differ between libraries, so it has its own.
#pragma once

#include <cstdint>

namespace reweave::engine {

/// Wang Yi's wyrand, with Lemire's multiply-and-shift range reduction.
class RandomSource {
 public:
  explicit RandomSource(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    state_ += 0xa0761d6478bd642fULL;
    const auto product = static_cast<__uint128_t>(state_) * (state_ ^ 0xe7037ed1a0b428dbULL);
    return static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product);
  }

  std::uint64_t below(std::uint64_t bound) {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(next()) * bound) >> 64);
  }

  /// True once in 2^`bits` calls.
  bool once_in_power_of_two(std::uint32_t bits) { return (next() & ((std::uint64_t{1} << bits) - 1)) == 0; }

 private:
  std::uint64_t state_;
};

}  // namespace reweave::engine
