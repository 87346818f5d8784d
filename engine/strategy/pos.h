// Partial order sampling (Yuan, Yang and Gu, CAV 2018): each pending operation has a random priority, and the
// highest runs. Then the operations that conflict with it draw again. Departure: at a minor point the running
// task mostly keeps its priority. Other strategies use it for whatever they leave open.
#pragma once

#include "engine/strategy/randomized.h"

namespace reweave::engine {

class Pos : public Prioritized {
 public:
  Pos(RunView& run, const Plan& plan, std::uint64_t seed) : Prioritized(run, plan, seed) {}

  void on_spawn(Task* /*parent*/, Task& /*child*/) override { priorities_.add(random_.next()); }

  Task& pick(const Candidates& from, Task* current) override {
    if (Task* sleeper = depart(from)) [[unlikely]]
      return *sleeper;
    draw_for_last(from);
    return redraw_conflicting(from, highest_priority(from, current));
  }

 protected:
  /// Gives the task that made the last step a priority for what it has announced since.
  void draw_for_last(const Candidates& from) {
    Task* last = from.running;
    if (last != nullptr && (!is_minor(last->pending.op) || random_.once_in_power_of_two(2))) {
      priorities_[*last] = random_.next();
    }
  }

  /// Gives new priorities to the operations that conflict with that of `chosen`, and returns `chosen`.
  Task& redraw_conflicting(const Candidates& from, Task& chosen) {
    const Operation& operation = chosen.pending;
    if (operation.object == nullptr || from.ready.size() == 1) return chosen;
    for (Task* other : shortlist(from, run_)) {
      if (other != &chosen && other->pending.object == operation.object &&
          conflict(access_of(operation.op), access_of(other->pending.op))) {
        priorities_[*other] = random_.next();
      }
    }
    return chosen;
  }
};

}  // namespace reweave::engine
