#include "engine/strategy/exhaustive/idlers.h"

namespace reweave::engine::exhaustive {

void Idlers::begin(SearchedRun& run, History& history) {
  run_ = &run;
  history_ = &history;
  moves_ = unchecked_ = {};
}

void Idlers::add(std::uint32_t steps) {
  const Iteration iteration{history_->end() - steps, history_->end()};
  const TaskId task = history_->at(iteration.begin).task;
  history_->mark_idle(iteration.begin);
  iterations_[raw(task)] = iteration;
  moves_.add(move_of(task));
}

MoveSet Idlers::stale() const {
  MoveSet found;
  moves_.for_each([&](Move move) {
    if (is_stale(*history_, iterations_[raw(move)])) found.add(move);
  });
  return found;
}

void Idlers::start_check() {
  unchecked_ = moves_;
  checked_steps_ = 0;
  gap_.reset();
  clock_was_read_ = run_->exchange_clock_was_read(false);
}

Task* Idlers::continue_check() {
  for (; is_checking(); unchecked_.remove(unchecked_.first())) {
    Task* task = run_->tasks()[raw(unchecked_.first())];
    const Iteration iteration = iterations_[raw(unchecked_.first())];
    const bool is_round = iteration.begin + checked_steps_ == iteration.end;
    const Step& expected = history_->at(is_round ? iteration.begin : iteration.begin + checked_steps_);
    if (task == nullptr || !task->ready() || task->pending.op != expected.op ||
        task->pending.code != expected.code) {
      gap_ = Gap::hidden_loop;
      unchecked_ = {};
      break;
    }
    checked_steps_ = is_round ? 0 : checked_steps_ + 1;
    if (!is_round) return task;
  }
  const bool read_in_check = run_->exchange_clock_was_read(false);
  if (read_in_check && run_->settings().clock != Clock::strict) gap_ = Gap::clock_advanced;
  run_->exchange_clock_was_read(read_in_check || clock_was_read_);
  return nullptr;
}

}  // namespace reweave::engine::exhaustive
