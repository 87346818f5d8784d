// Partial order sampling (Yuan, Yang and Gu, CAV 2018): each pending operation has a random priority, and the
// highest runs. Then the operations that conflict with it draw again. Departure: at a minor point the running
// task mostly keeps its priority. Other strategies use it for whatever they leave open.
#pragma once

#include "engine/core/state.h"
#include "engine/strategy/search.h"

namespace reweave::engine {

class Pos : public Search {
 public:
  Pos(const Plan& plan, std::uint64_t seed) : Search(plan, seed) {}

  void on_spawn(Task* /*parent*/, Task& child) override { child.rank = random_.next(); }

  Task& pick(Task* running) override {
    if (Task* sleeper = departure()) [[unlikely]]
      return *sleeper;
    draw_for_last();
    return take(highest_ranked(running));
  }

 protected:
  /// Gives the task that made the last step a priority for what it has announced since.
  void draw_for_last() {
    Task* last = bubble().running;
    if (last != nullptr && (!is_minor(last->pending.op) || random_.once_in_power_of_two(2))) {
      last->rank = random_.next();
    }
  }

  Task& take(Task& chosen) {
    const Operation& operation = chosen.pending;
    if (operation.object == nullptr || bubble().ready.size() == 1) return chosen;
    for (Task* other : candidates()) {
      if (other != &chosen && other->pending.object == operation.object &&
          conflict(access_of(operation.op), access_of(other->pending.op))) {
        other->rank = random_.next();
      }
    }
    return chosen;
  }
};

}  // namespace reweave::engine
