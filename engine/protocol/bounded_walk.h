// Plans for random runs that keep within the bounds of an exhaustive search, and so can check its result.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/protocol/plan.h"

namespace reweave::exploration {

/// Each run has at most `preemptions`, and no departure. `length` is as in Plan.
constexpr Plan bounded_walk(std::uint64_t seed, std::uint32_t runs, std::uint32_t preemptions,
                            std::uint64_t length) {
  return {.method = Method::exhaustive,
          .seed = seed,
          .runs = runs,
          .parameter = preemptions,
          .length = std::max<std::uint64_t>(length, 1)};
}

/// False for a plan that is part of the exhaustive search itself.
constexpr bool is_bounded_walk(const Plan& plan) {
  return plan.method == Method::exhaustive && plan.length != 0;
}

}  // namespace reweave::exploration
