#include "engine/strategy/exhaustive/idlers.h"

#include "engine/core/state.h"

namespace reweave::engine::exhaustive {

void Idlers::begin(History& history) {
  history_ = &history;
  moves_ = unchecked_ = {};
}

void Idlers::add(std::uint32_t steps) {
  const PlainLock turn{history_->end() - steps, history_->end()};
  const TaskId task = history_->at(turn.begin).task;
  history_->mark_idle(turn.begin);
  turns_[raw(task)] = turn;
  moves_.add(move_of(task));
}

MoveSet Idlers::stale() const {
  MoveSet found;
  moves_.for_each([&](Move move) {
    if (is_stale(*history_, turns_[raw(move)])) found.add(move);
  });
  return found;
}

void Idlers::start_check() {
  unchecked_ = moves_;
  checked_steps_ = 0;
  gap_.reset();
  clock_was_read_ = std::exchange(bubble().clock_was_read, false);
}

Task* Idlers::continue_check() {
  for (; is_checking(); unchecked_.remove(unchecked_.first())) {
    Task* task = bubble().tasks[raw(unchecked_.first())];
    const PlainLock turn = turns_[raw(unchecked_.first())];
    const bool is_round = turn.begin + checked_steps_ == turn.end;
    const Step& expected = history_->at(is_round ? turn.begin : turn.begin + checked_steps_);
    if (task == nullptr || !task->ready() || task->pending.op != expected.op ||
        task->pending.code != expected.code) {
      gap_ = Gap::hidden_loop;
      unchecked_ = {};
      break;
    }
    checked_steps_ = is_round ? 0 : checked_steps_ + 1;
    if (!is_round) return task;
  }
  if (bubble().clock_was_read && settings().clock != Clock::strict) gap_ = Gap::clock_advanced;
  bubble().clock_was_read = bubble().clock_was_read || clock_was_read_;
  return nullptr;
}

}  // namespace reweave::engine::exhaustive
