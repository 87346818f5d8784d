// Repeats a recording's decisions, and ends the run at the first that does not fit.
#include "engine/core/bubble.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"
#include "engine/core/text.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

Task* task_with(TaskId id) { return raw(id) < bubble.tasks.size() ? bubble.tasks[raw(id)] : nullptr; }

Op recorded_op(const Event& step) { return lane().script_ops.items[step.detail]; }

/// The step from which a detailed replay collects stacks again: a long run's failure is at its end.
std::uint64_t start_of_ending() {
  constexpr std::uint64_t kLastSteps = 20'000;
  if (!lane().order.detailed) return UINT64_MAX;
  std::uint64_t steps = 0;
  Event event;
  for (EventReader script(lane().script.view()); script.next(event);)
    steps += event.kind == EventKind::step ? 1 : 0;
  return steps > kLastSteps ? steps - kLastSteps : UINT64_MAX;
}

class Replay final : public Picker {
 public:
  Replay() : script_(lane().script.view()) { advance(); }

  Task& pick(Task* /*running*/) override {
    if (lane().outcome.steps >= start_of_ending_) bubble.stacks_until = UINT64_MAX;
    while (expects(EventKind::clock) && next_.flags == raw(ClockMove::late)) {
      move_clock(take().time(), ClockMove::late);
    }
    if (!expects(EventKind::step))
      diverge(*bubble.ready[0], "was ready to ", name_of(bubble.ready[0]->pending.op));
    Task* task = task_with(next_.task);
    if (task == nullptr) diverge(*bubble.running, "ran, and the expected task had finished or never started");
    if (task->pending.op != recorded_op(next_)) diverge(*task, "was about to ", name_of(task->pending.op));
    const bool enabled =
        next_.has(step_flag::kSpurious) ? task->dozing_index != Task::kNowhere : task->ready();
    if (!enabled) diverge(*task, "was blocked");
    if (lane().order.same_build && site_of(task->pending) != next_.site()) {
      diverge(*task, "was about to do that at another place in the code");
    }
    advance();
    return *task;
  }

  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    if (!expects(EventKind::choice) || next_.flags != raw(kind) || next_.detail != alternatives ||
        next_.value >= alternatives) {
      diverge(task, "had a choice among ", alternatives);
    }
    return static_cast<std::uint32_t>(take().value);
  }

  bool wakes_dozer() override {
    // A spurious wakeup that follows a move of the clock must wait for it.
    return expects(EventKind::step) && next_.has(step_flag::kSpurious) && !follows_settle_;
  }

  std::uint64_t observe(Task& task, std::uint64_t /*observed*/) override {
    if (!expects(EventKind::choice) || next_.flags != raw(ChoiceKind::input)) diverge(task, "looked outside");
    return take().value;
  }

  bool consult_outside(bool idle) override {
    bool changed = false;
    if (idle && expects(EventKind::clock) && next_.flags == raw(ClockMove::real)) {
      const VirtualTime time = take().time();
      if (has_forked && !expects(EventKind::wake)) give_children_time(time - now());
      move_clock(time, ClockMove::real);
      changed = true;
      if (!bubble.ready.empty()) return true;
    }
    while (expects(EventKind::wake)) {
      Task* task = task_with(next_.task);
      if (task == nullptr || task->outside == nullptr)
        diverge(*bubble.running, "ran, and that task was not waiting");
      if (!await_outside(*task)) diverge(*task, "waited in vain");
      advance();
      given_to_children_ = {};
      changed = true;
    }
    if (changed || !idle) return changed;
    if (has_next_) diverge(*bubble.external[0], "was waiting for the outside, and no task could run");
    // The recording ends with a hang, which only repeats if the outside stays silent again.
    return Picker::consult_outside(true);
  }

 private:
  [[nodiscard]] bool expects(EventKind kind) const { return has_next_ && next_.kind == kind; }

  /// A task may sleep so that a child gets something done, which no recorded event stands for.
  void give_children_time(Nanoseconds time) {
    const Nanoseconds until = std::min(given_to_children_ + time, settings().hang_timeout);
    while (given_to_children_ < until) nap(given_to_children_);
  }

  void advance() {
    follows_settle_ = false;
    while ((has_next_ = script_.next(next_)) && !next_.is_decision()) {
      follows_settle_ |= next_.kind == EventKind::settle;
    }
  }

  Event take() {
    const Event event = next_;
    advance();
    return event;
  }

  [[nodiscard]] Text expectation() const {
    if (!has_next_) return Text("the run to end");
    if (expects(EventKind::step)) return Text("task ", raw(next_.task), " to ", name_of(recorded_op(next_)));
    if (expects(EventKind::choice)) return Text("task ", raw(next_.task), " to choose among ", next_.detail);
    if (expects(EventKind::wake)) return Text("the outside to wake task ", raw(next_.task));
    return Text("the clock to move");
  }

  template <class... Parts>
  [[noreturn]] void diverge(const Task& task, const Parts&... what) const {
    add_note(NoteKind::cause,
             Text("the replay diverged at step ", lane().outcome.steps + 1, ": the recording expected ",
                  expectation(), ", but task ", raw(task.id), " ", what...),
             {.task = task.id, .stack = task.stack});
    end_run(Ending::diverged);
  }

  EventReader script_;
  std::uint64_t start_of_ending_ = start_of_ending();
  Event next_;
  bool has_next_ = false;
  Nanoseconds given_to_children_{};  ///< Since the outside last woke a task.
  bool follows_settle_ = false;
};

}  // namespace

Picker& make_replay() { return make_for_run<Replay>(); }

}  // namespace reweave::engine
