// What the randomised strategies share: the generator, and every choice that is not between tasks.
#pragma once

#include <array>
#include <cstdint>

#include "engine/base/random_source.h"
#include "engine/protocol/plan.h"
#include "engine/strategy/shortlist.h"

namespace reweave::engine {

/// A switch here seldom gives an order that a switch at the task's next operation would not.
inline bool is_minor(Op op) {
  return op == Op::resume || op == Op::unlock || op == Op::read_unlock || op == Op::reread_clock;
}

/// Each run allows itself a few departures of some kinds and none of the rest, since one departure can hide
/// a bug that needs another: a spurious wakeup rescues a task whose wakeup was lost.
class Randomized : public Picker {
 public:
  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override;

 protected:
  Randomized(RunView& run, const Plan& plan, std::uint64_t seed);
  ~Randomized() = default;

  /// Call first in pick(). Now and then it returns a task to wake spuriously.
  Task* depart(const Candidates& from) {
    const bool may_wake = left_[raw(ChoiceKind::spurious_wakeup)] != 0 && !from.may_wake_spuriously.empty();
    return may_wake ? draw_sleeper(from) : nullptr;
  }

  Task& any_ready(const Candidates& from) { return *from.ready[random_.below(from.ready.size())]; }

  RunView& run_;
  RandomSource random_;

 private:
  /// Whether to depart at this opportunity. If so, that uses up one of the kind.
  bool draws_departure(ChoiceKind kind);
  std::uint32_t choose_stale_read(const Task& task, std::uint32_t alternatives);
  Task* draw_sleeper(const Candidates& from);

  std::array<std::uint8_t, kChoiceKinds> left_{};  ///< The departures of each kind that the run may yet make.
  std::uint32_t odds_bits_ = 0;                    ///< One opportunity in 2^this is taken.
  TaskId task_behind_ = TaskId::none;              ///< It made the run's first stale read.
  std::uint8_t reads_behind_ = 0;
};

/// For the strategies that give each task a priority.
class Prioritized : public Randomized {
 public:
  void on_overruled(Task& task) override { priorities_[task] = 0; }

 protected:
  using Randomized::Randomized;
  ~Prioritized() = default;

  Task& highest_priority(const Candidates& from, Task* current) const {
    Task* best = current != nullptr ? current : from.ready[0];
    std::uint64_t highest = priorities_[*best];
    for (Task* task : shortlist(from, run_)) {
      const std::uint64_t priority = priorities_[*task];
      best = priority > highest ? task : best;
      highest = std::max(highest, priority);
    }
    return *best;
  }

  PerTask<std::uint64_t> priorities_;
};

}  // namespace reweave::engine
