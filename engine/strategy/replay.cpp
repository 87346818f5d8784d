// Repeats a recording's decisions, until one does not fit.
#include <algorithm>

#include "engine/strategy/replayed_run.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

/// The step from which a detailed replay collects stacks again: a long run's failure is at its end.
std::uint64_t start_of_ending(const Script& script) {
  constexpr std::uint64_t kLastSteps = 20'000;
  if (!script.detailed) return UINT64_MAX;
  std::uint64_t steps = 0;
  Event event;
  for (EventReader reader(script.events); reader.next(event);) steps += event.kind == EventKind::step ? 1 : 0;
  return steps > kLastSteps ? steps - kLastSteps : UINT64_MAX;
}

class Replay final : public Picker {
 public:
  Replay(ReplayedRun& run, const Script& script) : run_(run), script_(script) { advance(); }

  Task& pick(const Candidates& from, Task* current) override {
    Task* const task = has_diverged_ ? nullptr : recorded_task(from);
    if (task != nullptr) return *task;
    return current != nullptr && current->ready() && !current->yielding
               ? *current
               : *from.ready[run_.steps() % from.ready.size()];
  }

  void on_end() override {
    if (has_diverged_) run_.conclude_as_diverged();
  }

  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    const bool is_recorded = expects(EventKind::choice) && next_.flags == raw(kind);
    if (!is_recorded && !traits_of(kind).is_in_every_recording()) return 0;
    if (!is_recorded || next_.detail != alternatives || next_.value >= alternatives) {
      diverge(task, Topic::came_choice, alternatives);
      return 0;
    }
    return static_cast<std::uint32_t>(take().value);
  }

  bool wants_spurious_wakeup(const Candidates& /*from*/) override {
    // A spurious wakeup that follows a move of the clock must wait for it.
    return expects(EventKind::step) && next_.has(step_flag::kSpurious) && !follows_settle_;
  }

  std::uint64_t observe(Task& task, std::uint64_t observed) override {
    if (expects(EventKind::choice) && next_.flags == raw(ChoiceKind::input)) return take().value;
    diverge(task, Topic::came_observation);
    return observed;
  }

  bool consult_outside(bool idle) override {
    bool changed = false;
    if (idle && expects(EventKind::clock) && next_.flags == raw(ClockMove::real)) {
      const VirtualTime time = take().time();
      if (!expects(EventKind::wake)) give_children_time(time - run_.now());
      run_.move_clock(time, ClockMove::real);
      changed = true;
      if (run_.has_ready_task()) return true;
    }
    while (expects(EventKind::wake)) {
      Task* task = task_with(next_.task);
      if (task == nullptr || task->outside == nullptr) {
        diverge(run_.running(), Topic::came_not_waiting);
      } else if (!run_.await_outside(*task)) {
        diverge(*task, Topic::came_nothing);
      } else {
        advance();
        given_to_children_ = {};
        changed = true;
      }
    }
    if (has_diverged_) return changed || Picker::consult_outside(idle);
    if (changed || !idle) return changed;
    if (has_next_) diverge(run_.waiting_outside(), Topic::came_idle);
    // The recording ends with a hang, which only repeats if the outside stays silent again.
    return Picker::consult_outside(true);
  }

 private:
  /// Null if the run diverges here.
  Task* recorded_task(const Candidates& from) {
    if (run_.steps() >= start_of_ending_) run_.collect_stacks();
    while (expects(EventKind::clock) && next_.flags == raw(ClockMove::late)) {
      run_.move_clock(take().time(), ClockMove::late);
    }
    Task* const task = expects(EventKind::step) ? task_with(next_.task) : nullptr;
    if (!expects(EventKind::step)) {
      diverge(*from.ready[0], Topic::came_ready, name_of(from.ready[0]->pending.op));
    } else if (task == nullptr) {
      diverge(run_.running(), Topic::came_no_task);
    } else if (task->pending.op != recorded_op(next_)) {
      diverge(*task, Topic::came_other_operation, name_of(task->pending.op));
    } else if (next_.has(step_flag::kSpurious) ? task->spurious_index == Task::kNowhere : !task->ready()) {
      diverge(*task, Topic::came_blocked);
    } else if (script_.same_build && task->site != next_.site()) {
      diverge(*task, Topic::came_other_place);
    } else {
      advance();
      return task;
    }
    return nullptr;
  }

  [[nodiscard]] Task* task_with(TaskId id) const {
    return raw(id) < run_.tasks().size() ? run_.tasks()[raw(id)] : nullptr;
  }
  [[nodiscard]] Op recorded_op(const Event& step) const { return script_.ops[step.detail]; }
  [[nodiscard]] bool expects(EventKind kind) const { return has_next_ && next_.kind == kind; }

  /// A task may sleep so that a child gets something done, which no recorded event stands for.
  void give_children_time(Nanoseconds time) {
    const Nanoseconds until = std::min(given_to_children_ + time, run_.settings().hang_timeout);
    run_.wait_for_children(given_to_children_, until);
  }

  void advance() {
    follows_settle_ = false;
    while ((has_next_ = events_.next(next_)) && !next_.is_decision()) {
      follows_settle_ |= next_.kind == EventKind::settle;
    }
  }

  Event take() {
    const Event event = next_;
    advance();
    return event;
  }

  [[nodiscard]] Message expectation() const {
    if (!has_next_) return Topic::expected_end;
    if (expects(EventKind::step)) return {Topic::expected_step, raw(next_.task), name_of(recorded_op(next_))};
    if (expects(EventKind::choice)) return {Topic::expected_choice, raw(next_.task), next_.detail};
    if (expects(EventKind::wake)) return {Topic::expected_wake, raw(next_.task)};
    return Topic::expected_clock;
  }

  template <class... Parts>
  void diverge(const Task& task, Topic came, const Parts&... what) {
    if (std::exchange(has_diverged_, true)) return;
    run_.diverge(
        task,
        Message(Topic::diverged, run_.steps() + 1).with(expectation()).with({came, raw(task.id), what...}));
    has_next_ = false;
  }

  ReplayedRun& run_;
  Script script_;
  EventReader events_{script_.events};
  std::uint64_t start_of_ending_ = start_of_ending(script_);
  Event next_;
  bool has_next_ = false;
  bool has_diverged_ = false;
  Nanoseconds given_to_children_{};  ///< Since the outside last woke a task.
  bool follows_settle_ = false;
};

}  // namespace

Picker& make_replay(ReplayedRun& run, const Script& script) { return make_for_run<Replay>(run, script); }

}  // namespace reweave::engine
