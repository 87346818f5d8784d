// Stands in for the scheduler, so that a test can drive a strategy with tasks that have no code.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "engine/core/picker.h"
#include "engine/strategy/replayed_run.h"

namespace reweave::engine {

struct FakeFacts {
  Settings given;
  Outcome so_far;
  std::uint64_t points = 0;
  Vector<Task*> by_id;
};

/// Needs the engine's memory: see EngineTest.
class FakeRun final : public FakeFacts, public ReplayedRun {
 public:
  struct Diverged {};

  FakeRun() : ReplayedRun({given, so_far, points, by_id}) {}

  /// Starts `count` ready tasks, each about to take a lock. All but the first are children of the first.
  void start(Picker& picker, std::uint32_t count) {
    picker_ = &picker;
    for (std::uint32_t index = 0; index < count; ++index) {
      Task& added = tasks_.emplace_back();
      added.id = TaskId{index};
      added.name = index == 0 ? TaskName::root : child_name(TaskName::root, index);
      added.pending = {Op::lock};
      by_id.push(&added);
      candidates.ready.insert(added);
      picker.on_spawn(index == 0 ? nullptr : &task(0), added);
    }
  }

  Task& task(std::size_t index) { return tasks_.at(index); }

  /// Blocks a task in a wait that may end spuriously. It stays there even if it is picked.
  void park(std::size_t index) {
    candidates.ready.erase(task(index));
    candidates.may_wake_spuriously.insert(task(index));
  }

  /// Makes so many steps, and gives the number of the task that made each.
  std::string step(std::size_t count) {
    std::string order;
    while (order.size() < count) {
      Task* last = candidates.running;
      points += candidates.ready.size() > 1 ? 1 : 0;
      Task& next = picker_->pick(candidates, last != nullptr && last->ready() ? last : nullptr);
      next.last_step = ++so_far.steps;
      candidates.running = &next;
      order += static_cast<char>('0' + raw(next.id));
    }
    return order;
  }

  std::uint32_t choose(std::size_t index, ChoiceKind kind, std::uint32_t alternatives) {
    return picker_->choose(task(index), kind, alternatives);
  }

  [[nodiscard]] bool is_closing() const override { return false; }
  [[nodiscard]] VirtualTime now() const override { return moves.empty() ? VirtualTime{} : moves.back(); }
  [[nodiscard]] VirtualTime next_deadline() const override { return kNever; }
  [[nodiscard]] VirtualTime deadline_after(Nanoseconds delay) const override { return now() + delay; }
  void move_clock(VirtualTime to, ClockMove /*reason*/) override {
    so_far.lateness += to - now();
    moves.push_back(to);
  }

  void collect_stacks() override {}
  bool await_outside(Task& /*task*/) override { return false; }
  void wait_for_children(Nanoseconds& /*spent*/, Nanoseconds /*until*/) override {}
  [[nodiscard]] bool has_ready_task() const override { return !candidates.ready.empty(); }
  [[nodiscard]] Task& running() const override { return *candidates.running; }
  [[nodiscard]] Task& waiting_outside() const override { return *candidates.running; }
  [[noreturn]] void diverge(const Task& /*task*/, const Message& /*cause*/) override { throw Diverged{}; }
  void conclude_as_diverged() override {}

  Candidates candidates;
  std::vector<VirtualTime> moves;  ///< Of the clock.

 private:
  Picker* picker_ = nullptr;
  std::deque<Task> tasks_;
};

}  // namespace reweave::engine
