// What the randomised strategies share: the generator, the choices that are not between tasks, and
// departures.
#pragma once

#include <cstdint>
#include <span>

#include "engine/base/random_source.h"
#include "engine/core/log.h"
#include "engine/core/state.h"

namespace reweave::engine {

/// A strategy that compares ready tasks looks at no more than this many, so that a step's cost is bounded.
inline constexpr std::uint32_t kMaxCandidates = 256;

/// The ready tasks, or a part of them that moves on with every step.
inline std::span<Task* const> candidates() {
  const std::uint32_t size = bubble().ready.size();
  if (size <= kMaxCandidates) [[likely]]
    return bubble().ready;
  const std::uint64_t start = lane().outcome.steps * kMaxCandidates % size;
  return {bubble().ready.begin() + std::min<std::uint64_t>(start, size - kMaxCandidates), kMaxCandidates};
}

/// A switch here seldom gives an order that a switch at the task's next operation would not.
inline bool is_minor(Op op) { return op == Op::resume || op == Op::unlock || op == Op::read_unlock; }

class Search : public Picker {
 public:
  std::uint32_t choose(Task& /*task*/, ChoiceKind /*kind*/, std::uint32_t alternatives) override {
    return static_cast<std::uint32_t>(random_.below(alternatives));
  }

 protected:
  Search(const Plan& plan, std::uint64_t seed);
  ~Search() = default;

  /// Call first in pick(). Now and then it makes the clock run late, or returns a task to wake spuriously.
  Task* departure() {
    return late_left_ != 0 || (spurious_left_ != 0 && !bubble().may_wake_spuriously.empty())
               ? draw_departure()
               : nullptr;
  }

  Task& any_ready() { return *bubble().ready[random_.below(bubble().ready.size())]; }

  RandomSource random_;

 private:
  Task* draw_departure();
  void run_late();

  std::uint32_t spurious_left_ = 0;
  std::uint32_t late_left_ = 0;
  std::uint32_t odds_bits_ = 0;
};

/// The candidate with the highest `rank`.
inline Task& highest_ranked(Task* running) {
  Task* best = running != nullptr ? running : bubble().ready[0];
  for (Task* task : candidates()) best = task->rank > best->rank ? task : best;
  return *best;
}

}  // namespace reweave::engine
