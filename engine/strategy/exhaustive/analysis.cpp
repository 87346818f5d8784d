#include "engine/strategy/exhaustive/analysis.h"

#include "engine/strategy/exhaustive/races.h"

namespace reweave::engine::exhaustive {

void Analysis::find_conflicts(const Step& step) {
  if (run_->search().reduction == Reduction::source_sets)
    reverse_races(run_->search(), *history_, step, scratch_);
  if (run_->search().reduction == Reduction::bounded) allow_switches(run_->search(), *history_, step);
}

void Analysis::add(const Step& step) {
  if (path_->is_fresh()) find_conflicts(step);
  history_->add(step);
  path_->wake_conflicting(step.touches);
  if (run_->search().reduction == Reduction::source_sets) end_stretch();
  // A join that does not wait sees whether a task has finished, which any step of that task may bring about.
  if (step.op == Op::join && !step.is_gated) expand_epoch();
  if (step.reach == Footprint::Reach::every_step) {
    // It ended the run, so the tasks that were left must run first.
    expand(run_->search(), step.at);
    if (run_->search().reduction == Reduction::bounded) expand(run_->search(), history_->at(step.stretch).at);
  }
}

/// Under a bound a move stands for the rest of its stretch, since that is what can be moved at no cost.
void Analysis::end_stretch() {
  Footprint rest{.reach = Footprint::Reach::listed};
  const StepIndex first = std::exchange(described_, history_->end());
  for (StepIndex index = history_->end(); index-- > first;) {
    const Step& step = history_->at(index);
    if (!path_->is_new(step.at.node)) break;
    Footprint footprint{.reach = std::max(rest.reach, step.reach), .first_unseen = step.at.first_unseen};
    for (const Touch touch : rest.listed()) footprint.add(touch);
    for (const Touch touch : step.touches) footprint.add(touch);
    run_->search().branch_at(step.at.node).footprint = rest = footprint;
  }
}

void Analysis::add_blocked_steps(bool has_settled) {
  if (!path_->is_fresh()) return;
  for (const Task* task : run_->tasks()) {
    if (task == nullptr) continue;
    if (const std::optional<Step> step = tracker_->blocked_step(*task, has_settled)) find_conflicts(*step);
  }
}

void Analysis::expand_epoch() {
  const StepIndex first = std::max(std::exchange(expanded_, history_->end()), history_->epoch());
  for (StepIndex index = first; index < history_->end(); ++index)
    expand(run_->search(), history_->at(index).at);
}

/// A step that touches nothing can come first in any schedule, so its node needs no other move.
void Analysis::expand_shared_steps() {
  for (StepIndex index = history_->epoch(); index < history_->end(); ++index) {
    const Step& step = history_->at(index);
    if (!step.touches.empty()) expand(run_->search(), step.at);
  }
}

}  // namespace reweave::engine::exhaustive
