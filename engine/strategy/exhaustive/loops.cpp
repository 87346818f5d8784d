#include "engine/strategy/exhaustive/loops.h"

#include <bit>

#include "engine/protocol/hash.h"
#include "engine/spin/state_hash.h"

namespace reweave::engine::exhaustive {
namespace {

/// Hashing memory is slow. A loop that is known to idle gets it for this many iterations, and otherwise it
/// waits until the locals have come round once, twice, four times and so on.
constexpr std::uint32_t kEarlyHashes = 8;
constexpr StepIndex kLongestIteration = 1024;

/// The same in every run.
std::uint64_t place_of(Op op, Code code) { return hash_words(reinterpret_cast<std::uintptr_t>(code), op); }
std::uint64_t place_of(const Task& task) { return place_of(task.pending.op, task.pending.code); }

}  // namespace

bool may_begin_iteration(Op op) {
  switch (op) {
    case Op::atomic_load:
    case Op::atomic_update:
    case Op::compare_exchange:
    case Op::locked_add:
    case Op::locked_update:
    case Op::locked_compare:
    case Op::polled_load:
    case Op::load:
    case Op::lock:
    case Op::try_lock:
    case Op::read_lock:
    case Op::try_read_lock:
    case Op::acquire:
    case Op::try_acquire:
    case Op::inspect:
    case Op::receive:
    case Op::select:
    case Op::yield:
      return true;
    default:
      return false;
  }
}

std::uint64_t position_of(const Task& task) {
  return fold(place_of(task), reinterpret_cast<std::uintptr_t>(task.pending.object));
}

int change_in_holds(const Step& step) {
  if (step.failed) return 0;
  if (takes_hold(step.op) || step.op == Op::acquire || step.op == Op::try_acquire) return 1;
  return ends_hold(step.op) || step.op == Op::release ? -1 : 0;
}

void LoopFinder::begin(SearchedRun& run, const History& history) {
  run_ = &run;
  history_ = &history;
  last_seen_ = last_hashed_ = {};
  visits_ = {};
  task_ = TaskId::none;
}

void LoopFinder::interrupt() {
  stretch_ = history_->end();
  early_hashes_ = 0;
}

bool LoopFinder::wants_to_see(const Task& task) {
  if (std::exchange(task_, task.id) != task.id) interrupt();
  if (!may_begin_iteration(task.pending.op)) return false;
  return std::exchange(last_seen_[position_of(task)], history_->end()) >= stretch_ ||
         is_known(place_of(task));
}

void LoopFinder::before_step(const Task& task) {
  const Frame frame = frame_of_caller(task);
  if (frame.stack_pointer == 0) return;
  Visit& visit = visits_[fold(position_of(task), hash_locals(task, frame))];
  visit = {history_->end(), visit.step >= stretch_ ? visit.repeats + 1 : 0};
  if (std::has_single_bit(visit.repeats) || (is_known(place_of(task)) && ++early_hashes_ <= kEarlyHashes)) {
    visit.memory = run_->hash_memory(task, frame);
    last_hashed_[position_of(task)] = visit.step;
  }
}

LoopFinder::Finding LoopFinder::after_step(const Task& task) {
  const StepIndex* hashed = last_hashed_.find(position_of(task));
  if (hashed == nullptr || *hashed < stretch_ || task.id != task_) return {};
  const Frame frame = frame_of_caller(task);
  if (frame.stack_pointer == 0) return {};
  const Visit* last = visits_.find(fold(position_of(task), hash_locals(task, frame)));
  if (last == nullptr || last->step < stretch_ || !last->memory || !is_balanced(last->step) ||
      last->memory != run_->hash_memory(task, frame)) {
    return {};
  }
  return {history_->end() - last->step, learn(place_of(task), last->step)};
}

/// A task is not left idle while it holds a lock that it would let go of in the next iteration.
bool LoopFinder::is_balanced(StepIndex first) const {
  if (history_->end() - first > kLongestIteration) return false;
  int total = 0;
  for (StepIndex index = first; index < history_->end(); ++index) {
    const Step& step = history_->at(index);
    total += change_in_holds(step);
    if (change_in_holds(step) >= 0) continue;
    int held = 0;
    for (StepIndex earlier = first; earlier <= index; ++earlier) {
      if (history_->at(earlier).object == step.object) held += change_in_holds(history_->at(earlier));
    }
    if (held < 0) return false;
  }
  return total == 0;
}

bool LoopFinder::is_known(std::uint64_t place) const {
  const std::span<const std::uint64_t> known = run_->search().loop_places.view();
  return std::ranges::find(known, place) != known.end();
}

bool LoopFinder::learn(std::uint64_t place, StepIndex first) {
  if (is_known(place) || !run_->search().loop_places.push(place)) return false;
  if (run_->search().reduction == Reduction::source_sets) return true;
  // The other searches switch at yields, so a task's iterations may only ever run from one yield to the next.
  for (StepIndex index = first; index < history_->end(); ++index) {
    const Step& step = history_->at(index);
    if (step.op != Op::yield || is_known(place_of(step.op, step.code))) continue;
    run_->search().loop_places.push(place_of(step.op, step.code));
  }
  return true;
}

bool is_stale(const History& history, Iteration iteration) {
  for (StepIndex index = iteration.begin; index < iteration.end; ++index) {
    for (const Touch touch : history.at(index).touches) {
      for (const Visit* write = history.state_of(touch.object).last_write;
           write != nullptr && write->step >= iteration.end; write = write->earlier_write) {
        if (!history.at(write->step).is_idle) return true;
      }
    }
  }
  return false;
}

bool is_visible(const History& history, Iteration iteration) {
  for (StepIndex index = iteration.begin; index < iteration.end; ++index) {
    if (!history.at(index).touches.empty()) return true;
  }
  return false;
}

}  // namespace reweave::engine::exhaustive
