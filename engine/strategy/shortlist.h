// Bounds the cost of a step for the strategies that compare ready tasks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "engine/core/picker.h"
#include "engine/strategy/run_view.h"

namespace reweave::engine {

inline constexpr std::uint32_t kMostShortlisted = 256;

/// The ready tasks, or if there are very many a part of them, which moves on with every step.
inline std::span<Task* const> shortlist(const Candidates& from, const RunView& run) {
  const std::uint32_t size = from.ready.size();
  if (size <= kMostShortlisted) [[likely]]
    return from.ready;
  const std::uint64_t start = run.steps() * kMostShortlisted % size;
  return {from.ready.begin() + std::min<std::uint64_t>(start, size - kMostShortlisted), kMostShortlisted};
}

}  // namespace reweave::engine
