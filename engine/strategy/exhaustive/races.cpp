// Source sets (Abdulla, Aronis, Jonsson and Sagonas, "Optimal dynamic partial order reduction", POPL 2014).
// To reverse a race, take the steps between the two that do not depend on the first, and then the second.
// Some move that can begin that sequence, an initial, must be tried at the first one's node.
//
// The paper's steps never disable each other, and ours do. So a step that waits at a gate races with every
// conflicting step that found the gate open and is not in its task's past: for a lock, that passes over the
// unlocks to the locks. Where the gate's state is not known the reversal is tried, which costs at most
// abandoned runs.
#include "engine/strategy/exhaustive/races.h"

#include <functional>

#include "engine/base/containers.h"

namespace reweave::engine::exhaustive {
namespace {

/// The ways of getting a later step in front of the step `first`.
class Reversal {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): see `first_steps_`.
  Reversal(Exploration& search, const History& history, StepIndex first)
      : at_(&history.at(first).at), node_(&search.node_at(at_->node)) {
    at_->enabled.for_each([&](Move move) {
      if (move == Move::clock) return;
      const TaskId task = task_of(move);
      const StepIndex next = task != history.at(first).task ? history.next_of(task, first) : 0;
      if (next == 0 || history.at(next).past.latest_but(task) >= first) return;
      initials_.add(move);
      first_steps_[raw(task)] = next;
    });
  }

  /// The moves that lead to a step of `task`, given what must come before it.
  [[nodiscard]] MoveSet leading_to(TaskId task, const VectorClock& past) const {
    MoveSet leading;
    initials_.for_each([&](Move move) {
      if (past.of(task_of(move)) >= first_steps_[raw(move)]) leading.add(move);
    });
    return leading.empty() ? MoveSet(move_of(task)) : leading;
  }

  /// Wants one of `leading`, unless one is wanted or has been covered already.
  void want_one(const MoveSet& leading) const {
    if (!(leading & (node_->wanted | at_->asleep)).empty()) return;
    if (const Move move = (leading & at_->enabled).first(); move != Move::none) node_->wanted.add(move);
  }

  /// As want_one, but any initial that is already wanted will do: the race will iteration up again in its
  /// runs.
  void want_any(const MoveSet& leading) const {
    if ((initials_ & node_->wanted).empty()) want_one(leading);
  }

 private:
  const ChoicePoint* at_;
  Node* node_;
  MoveSet initials_;
  std::array<StepIndex, kMaxSearchedTasks> first_steps_;  ///< Set only for `initials_`.
};

/// False only if `step` could not have passed its gate while `visit` was still to come.
bool may_pass_before(const History& history, const Visit& visit, const Step& step) {
  const Step& visitor = history.at(visit.step);
  if (visitor.object != step.object) return true;
  if (step.op == Op::lock && ends_hold(visitor.op)) return false;
  // The readers that hold a lock may all leave before the next one comes.
  if (visit.access == Access::read && takes_hold(visitor.op) && !visitor.failed) return true;
  const auto& gates = history.state_of(step.object).gates;
  const unsigned bit = (gates[0] == step.gate ? 1U : 0U) | (gates[1] == step.gate ? 2U : 0U);
  return step.gate == nullptr || (visit.gates_known & bit) == 0 || (visit.gates_open & bit) != 0;
}

/// Whether a gate opens may depend on which of the conflicting steps in between come first, so none of them
/// can stand in for another. Returns whether there are any.
bool want_rivals(const History& history, const Reversal& reversal, StepIndex first, const Step& step) {
  bool found = false;
  for (const Touch touch : step.touches) {
    for (const Visit* visit = history.last_against(touch); visit != nullptr && visit->step > first;
         visit = visit->before(touch.access)) {
      const Step& rival = history.at(visit->step);
      if (history.precedes(first, rival.past)) continue;
      reversal.want_one(reversal.leading_to(rival.task, rival.past));
      found = true;
    }
  }
  return found;
}

void reverse_gated(Exploration& search, const History& history, const Step& step,
                   const VectorClock& own_past) {
  for (const Touch touch : step.touches) {
    if (history.state_of(touch.object).kind == ObjectKind::task) continue;  // A join waits for the finish.
    const bool is_own = touch.object == step.object;
    for (const Visit* visit = history.last_against(touch); visit != nullptr && visit->step >= history.epoch();
         visit = visit->before(touch.access)) {
      if (history.precedes(visit->step, own_past)) {
        if (visit->access == Access::write) break;
      } else if (!is_own || may_pass_before(history, *visit, step)) {
        const Reversal reversal(search, history, visit->step);
        const MoveSet leading = reversal.leading_to(step.task, own_past);
        const bool excludes_rivals = visit->access == Access::write && step.touches.size() == 1;
        if (!excludes_rivals && want_rivals(history, reversal, visit->step, step)) {
          reversal.want_one(leading);
        } else {
          reversal.want_any(leading);
        }
      }
    }
  }
}

/// A step races with the conflicting steps that come before no other of them.
void reverse_ungated(Exploration& search, const History& history, const Step& step, VectorClock covered,
                     Vector<StepIndex>& conflicting) {
  conflicting.clear();
  for (const Touch touch : step.touches) {
    for (const Visit* visit = history.last_against(touch); visit != nullptr && visit->step >= history.epoch();
         visit = visit->earlier) {
      if (!history.precedes(visit->step, covered)) conflicting.push(visit->step);
      if (visit->access == Access::write) break;
    }
  }
  if (conflicting.empty()) return;
  std::ranges::sort(conflicting, std::greater());
  const VectorClock whole_past = history.whole_past(step);
  for (const StepIndex index : conflicting) {
    if (history.precedes(index, covered)) continue;
    const Reversal reversal(search, history, index);
    reversal.want_any(reversal.leading_to(step.task, whole_past));
    covered.add(history.at(index).past);
  }
}

}  // namespace

void reverse_races(Exploration& search, const History& history, const Step& step,
                   Vector<StepIndex>& scratch) {
  if (step.touches.empty()) return;
  const VectorClock own_past = history.own_past(step);
  if (step.is_gated) {
    reverse_gated(search, history, step, own_past);
  } else {
    reverse_ungated(search, history, step, own_past, scratch);
  }
}

/// Source sets choose among equivalent schedules without regard to their preemptions, so they cannot be used
/// here. What does hold: a preemption before a step can be put off until after it, and a free switch until
/// after a whole stretch, at no cost, unless something that would have run in between conflicts with that.
void allow_switches(Exploration& search, const History& history, const Step& step) {
  if (step.touches.empty()) return;
  const VectorClock own_past = history.own_past(step);
  for (const Touch touch : step.touches) {
    if (step.is_gated && history.state_of(touch.object).kind == ObjectKind::task) continue;
    for (const Visit* visit = history.last_against(touch); visit != nullptr && visit->step >= history.epoch();
         visit = visit->before(touch.access)) {
      if (!history.precedes(visit->step, own_past)) {
        const Step& earlier = history.at(visit->step);
        expand(search, earlier.at);
        expand(search, history.at(earlier.stretch).at);
      } else if (visit->access == Access::write) {
        break;
      }
    }
  }
}

void expand(Exploration& search, const ChoicePoint& at) {
  Node& node = search.node_at(at.node);
  const MoveSet awake = at.enabled - at.asleep;
  if (at.may_switch) {
    node.wanted |= awake;
  } else if (!(awake - node.wanted).empty()) {
    search.observations.met_bound = true;
  }
}

}  // namespace reweave::engine::exhaustive
