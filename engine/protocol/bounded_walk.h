// Plans for random runs that keep within the bounds of an exhaustive search, and so can check its result.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/protocol/plan.h"

namespace reweave::exploration {

/// Each run has at most `preemptions`, no spurious wakeup and no late timer. `length` is as in Plan.
constexpr Plan bounded_walk(std::uint64_t seed, std::uint32_t runs, std::uint32_t preemptions,
                            std::uint64_t length) {
  return {.method = Method::exhaustive,
          .seed = seed,
          .runs = runs,
          .parameter = preemptions,
          .length = std::max<std::uint64_t>(length, 1)};
}

/// As opposed to a part of the search itself.
constexpr bool is_bounded_walk(const Plan& plan) {
  return plan.method == Method::exhaustive && plan.length != 0;
}

}  // namespace reweave::exploration
