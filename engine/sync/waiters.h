// Waking some of the tasks in a queue.
#pragma once

#include <algorithm>

#include "engine/core/log.h"
#include "engine/core/scheduler.h"

namespace reweave::engine {

/// A wake-up chooses among this many of the longest waiting, so that its cost is bounded.
inline constexpr std::uint32_t kMaxWaiterChoices = 128;

/// Takes a waiter whose `wait_mask` overlaps `mask` out of the queue, by a recorded choice. Null if none
/// does.
inline Task* take_waiter(Task& task, TaskQueue& queue, std::uint32_t mask = ~0U) {
  std::array<Task*, kMaxWaiterChoices> matching;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::uint32_t count = 0;
  for (Task* waiter = queue.front(); waiter != nullptr && count < matching.size(); waiter = waiter->next) {
    if ((waiter->wait_mask & mask) != 0) matching[count++] = waiter;
  }
  if (count == 0) return nullptr;
  if (count == matching.size()) add_trait(trait::kUnmodelledOrder);
  Task* taken = matching[choose(task, ChoiceKind::waiter, count)];
  queue.remove(*taken);
  return taken;
}

}  // namespace reweave::engine
