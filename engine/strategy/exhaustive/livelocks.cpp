#include "engine/strategy/exhaustive/livelocks.h"

#include "engine/spin/state_hash.h"
#include "engine/strategy/exhaustive/loops.h"

namespace reweave::engine::exhaustive {
namespace {

bool is_refusal(const Step& step) {
  return step.failed && (step.op == Op::try_lock || step.op == Op::try_read_lock);
}

/// Whether the call that a task is in keeps nothing in the engine's frames that could differ between cycles.
bool shows_operands(const Task& task, const Step& last) {
  const Op next = task.pending.op;
  return may_begin_iteration(next) || ends_hold(next) || (next == Op::resume && ends_hold(last.op));
}

}  // namespace

void LivelockFinder::begin(SearchedRun& run, const History& history) {
  run_ = &run;
  history_ = &history;
  visits_ = {};
  interrupt();
}

void LivelockFinder::interrupt() {
  since_ = history_->end();
  if (!std::exchange(refused_, {}).empty()) positions_ = {};
}

bool LivelockFinder::after_step(const Task& task) {
  const Step& step = history_->at(history_->end() - 1);
  const bool was_refused = refused_.has(move_of(task.id));
  if (is_refusal(step)) refused_.add(move_of(task.id));
  if (refused_.empty()) return false;

  const Frame frame = shows_operands(task, step) ? frame_of_caller(task) : Frame{};
  // The step's number stands in for what cannot be hashed, since it never comes round again.
  positions_[raw(task.id)] =
      frame.stack_pointer != 0 ? fold(position_of(task), hash_locals(task, frame)) : history_->end();
  const bool is_mutual = was_refused && !(refused_ - MoveSet(move_of(task.id))).empty();
  if (!is_refusal(step) || !is_mutual || frame.stack_pointer == 0) return false;

  std::uint64_t key = raw(task.id);
  for (const std::uint64_t position : std::span(positions_.data(), run_->tasks().size()))
    key = fold(key, position);
  const Visit present{history_->end(), run_->hash_memory(task, frame)};
  const Visit last = std::exchange(visits_[key], present);
  return last.end > since_ && last.memory && last.memory == present.memory && leaves_holds_alone(last.end);
}

/// Who holds a lock is not in the program's memory.
bool LivelockFinder::leaves_holds_alone(StepIndex first) const {
  std::uint64_t total = 0;
  for (StepIndex index = first; index < history_->end(); ++index) {
    const Step& step = history_->at(index);
    total += fold(fold(1, raw(step.task)), raw(step.object)) * change_in_holds(step);
  }
  return total == 0;
}

}  // namespace reweave::engine::exhaustive
