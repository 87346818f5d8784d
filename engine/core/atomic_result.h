// The value of an atomic operation, for the story of a failure.
#pragma once

#include <cstdint>

#include "engine/core/log.h"
#include "engine/core/scheduler.h"

namespace reweave::engine {

/// Call after the operation, on `bytes` bytes. It does nothing if the operation was merged into an earlier
/// step.
inline void record_atomic_result(Task& task, Op op, bool writes, std::uint64_t value, std::size_t bytes) {
  if (!lane().order.detailed) [[likely]]
    return;
  if (task.pending.op != op || bytes == 0 || bytes > sizeof value ||
      std::exchange(task.step_with_value, task.last_step) == task.last_step)
    return;
  const std::size_t unused = 8 * (sizeof value - bytes);
  record_result(task, writes ? ResultKind::stored : ResultKind::loaded,
                static_cast<std::uint64_t>(static_cast<std::int64_t>(value << unused) >> unused));
}

}  // namespace reweave::engine
