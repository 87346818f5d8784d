// Follows a schedule that is written by task and operation, skipping what cannot be followed.
#include <algorithm>
#include <array>
#include <tuple>

#include "engine/base/containers.h"
#include "engine/core/spin.h"
#include "engine/core/state.h"
#include "engine/strategy/ignored.h"
#include "engine/strategy/place.h"
#include "engine/strategy/search.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

struct Progress {
  Task* task = nullptr;
  TaskId id{};
  bool held = false;
  bool stopped = false;  ///< A directive left it where it could have gone on.
  bool ignored_last = false;
  std::uint64_t choices = 0;
  std::array<std::uint32_t, kOpTraits.size()> performed{};
};

std::uint64_t site_key(TaskName task, Op op, std::uint64_t code) { return fold(raw(task) + raw(op), code); }

Task* live_task(const Progress& progress) {
  return progress.task != nullptr ? bubble().tasks[raw(progress.id)] : nullptr;
}

class Directed final : public Picker {
 public:
  Directed(std::span<const Directive> directives, Picker& rest)
      : left_(directives), ignored_(directives), rest_(rest) {
    for (const Directive& directive : directives) {
      if (directive.kind != Directive::Kind::choose) continue;
      alternatives_taken_[fold(raw(directive.task), directive.count)] = directive.value;
    }
  }

  void on_spawn(Task* parent, Task& child) override {
    Progress& progress = progress_of(child.name);
    progress.task = &child;
    progress.id = child.id;
    rest_.on_spawn(parent, child);
  }

  Task& pick(Task* running) override {
    for (; !left_.empty(); left_ = left_.subspan(1)) {
      if (Task* task = follow(left_.front(), running)) {
        Progress& progress = progress_of(task->name);
        progress.ignored_last = ignored_.covers(task->pending, progress.ignored_last);
        if (!progress.ignored_last) ++progress.performed[raw(task->pending.op)];
        ++performed_at_[site_key(task->name, task->pending.op, traced_code(task->pending))];
        progress.stopped = false;
        return *task;
      }
    }
    Task& task = rest_.pick(running);
    return holds_ && progress_of(task.name).held ? instead_of(task) : task;
  }

  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    const std::uint64_t* taken =
        alternatives_taken_.find(fold(raw(task.name), ++progress_of(task.name).choices));
    if (taken != nullptr && *taken < alternatives) {
      ++lane().directives_followed;
      return static_cast<std::uint32_t>(*taken);
    }
    return left_.empty() ? rest_.choose(task, kind, alternatives) : 0;
  }

  bool wants_spurious_wakeup() override {
    for (const Directive& next : left_.subspan(steps_ != 0 ? 1 : 0)) {
      if (next.kind == Directive::Kind::choose) continue;
      const Task* task = live_task(progress_of(next.task));
      return next.kind == Directive::Kind::wake && task != nullptr && task->spurious_index != Task::kNowhere;
    }
    return false;
  }

  void on_end() override { rest_.on_end(); }

 private:
  Progress& progress_of(TaskName name) {
    Progress*& progress = by_name_[raw(name)];
    if (progress == nullptr) progress = &make_for_run<Progress>();
    return *progress;
  }

  /// Null once the directive is done with.
  Task* follow(const Directive& directive, Task* running) {
    Progress& progress = progress_of(directive.task);
    Task* task = live_task(progress);
    switch (directive.kind) {
      case Directive::Kind::run:
        if (Task* next = next_for(directive, progress, running)) return next;
        progress.stopped = progress.stopped || (steps_ != 0 && task != nullptr && task == running);
        helper_ = nullptr;
        if (steps_ != 0 && directive.count != 0 &&
            (task == nullptr || !has_reached(directive, progress, *task)))
          --lane().directives_followed;
        steps_ = 0;
        return nullptr;
      case Directive::Kind::wake:
        if (task == nullptr || task->spurious_index == Task::kNowhere) return nullptr;
        ++lane().directives_followed;
        left_ = left_.subspan(1);
        // This step is the first of the run that follows.
        if (!left_.empty() && left_.front().kind == Directive::Kind::run &&
            left_.front().task == directive.task) {
          ++lane().directives_followed;
          steps_ = 1;
        }
        return task;
      case Directive::Kind::late:
        // An exhaustive search passes idle tasks in this way under the relaxed clock too.
        if (settings().clock < (makes_every_step() ? Clock::relaxed : Clock::late) || bubble().closing)
          return nullptr;
        run_late(Nanoseconds(static_cast<std::int64_t>(directive.count)));
        return nullptr;
      case Directive::Kind::hold:
        ++lane().directives_followed;
        holds_ = progress.held = true;
        return nullptr;
      case Directive::Kind::start_up:
        if (bubble().tasks.size() == 1) return task;
        ++lane().directives_followed;
        progress.performed = {};
        return nullptr;
      case Directive::Kind::choose:
      case Directive::Kind::ignore:
        return nullptr;
    }
    return nullptr;
  }

  /// No time at all stands for the time to the next timer.
  static void run_late(Nanoseconds amount) {
    const VirtualTime until = amount == Nanoseconds::zero() ? next_deadline() : deadline_after(amount);
    if (until == kNever) return;
    ++lane().directives_followed;
    move_clock(until, ClockMove::late);
  }

  Task* next_for(const Directive& run, const Progress& progress, Task* running) {
    Task* task = live_task(progress);
    if (task == nullptr) return run.insists && progress.task == nullptr ? &help(running, true) : nullptr;
    const bool arrived = run.count != 0 && has_reached(run, progress, *task);
    if (run.insists && !arrived) {
      if (!task->ready() || is_helping(running)) return &help(running, false);
    } else {
      const bool has_blocked = steps_ != 0 && task->transitions != 0;
      if (!task->ready() || has_blocked || (!run.insists && steps_ >= kLongestDirectedRun)) return nullptr;
      if (arrived && (!run.overruns || steps_ == 0)) return nullptr;
    }
    if (steps_++ == 0) ++lane().directives_followed;
    helper_ = nullptr;
    return task;
  }

  [[nodiscard]] bool is_helping(const Task* running) const {
    return running != nullptr && running == helper_ && !running->yielding;
  }

  /// Who runs while a directive waits for its task. One that was stopped on purpose is the last resort, and a
  /// task that has yet to be spawned most likely comes from one of the first.
  Task& help(Task* running, bool to_spawn) {
    if (is_helping(running)) return *running;
    const auto order = [this, to_spawn](const Task* task) {
      return std::tuple(task->yielding, progress_of(task->name).stopped,
                        to_spawn && !task->yielding ? raw(task->id) : task->last_step);
    };
    helper_ = *std::ranges::min_element(candidates(), {}, order);
    return *helper_;
  }

  [[nodiscard]] bool has_reached(const Directive& directive, const Progress& progress, const Task& task) {
    if (directive.value != 0) {
      const bool is_there = task.pending.op == directive.op && traced_code(task.pending) == directive.value;
      return performed_at_[site_key(task.name, directive.op, directive.value)] + (is_there ? 1U : 0U) >=
             directive.count;
    }
    const bool is_next =
        task.pending.op == directive.op && !ignored_.covers(task.pending, progress.ignored_last);
    return progress.performed[raw(directive.op)] + (is_next ? 1U : 0U) >= directive.count;
  }

  /// A held task waits for the others, and for a while for the clock: a ticker would keep it waiting for
  /// ever. The strict clock never passes a task that could run.
  Task& instead_of(Task& held) {
    constexpr std::uint32_t kMostClockMoves = 1000;
    for (;;) {
      Task* oldest = nullptr;
      for (Task* task : candidates()) {
        if (!progress_of(task->name).held && (oldest == nullptr || task->last_step < oldest->last_step))
          oldest = task;
      }
      if (oldest != nullptr) return *oldest;
      if (settings().clock == Clock::strict) return held;
      if (next_deadline() == kNever || lane().outcome.late_timers >= kMostClockMoves) return held;
      move_clock(next_deadline(), ClockMove::late);
    }
  }

  std::span<const Directive> left_;
  Ignored ignored_;
  Picker& rest_;
  Map<Progress*> by_name_;
  Map<std::uint64_t> alternatives_taken_;
  Map<std::uint64_t> performed_at_;
  std::uint64_t steps_ = 0;  ///< Made under the first of `left_`.
  Task* helper_ = nullptr;
  bool holds_ = false;
};

}  // namespace

Picker& make_directed(std::span<const Directive> directives, Picker& rest) {
  return make_for_run<Directed>(directives, rest);
}

}  // namespace reweave::engine
