// Follows a schedule that is written by task and operation, skipping what cannot be followed.
#include <algorithm>
#include <array>
#include <tuple>

#include "engine/base/containers.h"
#include "engine/protocol/hash.h"
#include "engine/strategy/ignored.h"
#include "engine/strategy/place.h"
#include "engine/strategy/shortlist.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

struct Progress {
  Task* task = nullptr;
  TaskId id{};
  bool held = false;
  bool stopped = false;  ///< A directive left it where it could have gone on.
  bool ignored_last = false;
  std::array<std::uint64_t, kChoiceKinds> choices{};  ///< See counted_as.
  std::array<std::uint32_t, kOpTraits.size()> performed{};
};

std::uint64_t choice_key(TaskName task, ChoiceKind kind, std::uint64_t count) {
  return hash_words(task, kind, count);
}

std::uint64_t site_key(TaskName task, Op op, std::uint64_t code) { return hash_words(task, op, code); }

class Directed final : public PickerWrapper {
 public:
  Directed(RunView& run, const Directions& directions, Picker& rest)
      : PickerWrapper(rest),
        run_(run),
        followed_(directions.followed),
        has_met_departure_(directions.has_met_departure),
        left_(directions.directives),
        ignored_(left_, directions.modules) {
    for (const Directive& directive : left_) {
      if (directive.kind != Directive::Kind::choose) continue;
      alternatives_taken_[choice_key(directive.task, directive.choice, directive.count)] = directive.value;
    }
  }

  void on_spawn(Task* parent, Task& child) override {
    Progress& progress = progress_of(child.name);
    progress.task = &child;
    progress.id = child.id;
    inner_.on_spawn(parent, child);
  }

  Task& pick(const Candidates& from, Task* current) override {
    for (; !left_.empty(); left_ = left_.subspan(1)) {
      if (Task* task = follow(from, left_.front(), current)) {
        Progress& progress = progress_of(task->name);
        progress.ignored_last = ignored_.covers(task->pending, progress.ignored_last);
        if (!progress.ignored_last) ++progress.performed[raw(task->pending.op)];
        ++performed_at_[site_key(task->name, task->pending.op, traced_code(*task))];
        progress.stopped = false;
        return *task;
      }
    }
    Task& task = inner_.pick(from, current);
    return holds_ && progress_of(task.name).held ? instead_of(from, task) : task;
  }

  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    const ChoiceKind counter = counted_as(kind);
    const std::uint64_t count = ++progress_of(task.name).choices[raw(counter)];
    const std::uint64_t* taken = alternatives_taken_.find(choice_key(task.name, counter, count));
    if (taken != nullptr && *taken < alternatives) {
      ++followed_;
      return static_cast<std::uint32_t>(*taken);
    }
    return left_.empty() ? inner_.choose(task, kind, alternatives) : 0;
  }

  bool wants_spurious_wakeup(const Candidates& /*from*/) override {
    for (const Directive& next : left_.subspan(steps_ != 0 ? 1 : 0)) {
      if (next.kind == Directive::Kind::choose) continue;
      const Task* task = live_task(progress_of(next.task));
      return next.kind == Directive::Kind::wake && task != nullptr && task->spurious_index != Task::kNowhere;
    }
    return false;
  }

 private:
  [[nodiscard]] Task* live_task(const Progress& progress) const {
    return progress.task != nullptr ? run_.tasks()[raw(progress.id)] : nullptr;
  }

  Progress& progress_of(TaskName name) {
    Progress*& progress = by_name_[raw(name)];
    if (progress == nullptr) progress = &make_for_run<Progress>();
    return *progress;
  }

  /// The task that the directive runs next. Null once it has been followed, or cannot be.
  Task* follow(const Candidates& from, const Directive& directive, Task* current) {
    Progress& progress = progress_of(directive.task);
    Task* task = live_task(progress);
    if (has_met_departure_ != nullptr && directive.kind != Directive::Kind::choose && directive.departure())
      *has_met_departure_ = true;
    switch (directive.kind) {
      case Directive::Kind::run:
        if (Task* next = next_for(from, directive, progress, current)) return next;
        progress.stopped = progress.stopped || (steps_ != 0 && task != nullptr && task == current);
        helper_ = nullptr;
        if (steps_ != 0 && directive.count != 0 &&
            (task == nullptr || !has_reached(directive, progress, *task)))
          --followed_;
        steps_ = 0;
        return nullptr;
      case Directive::Kind::wake:
        if (task == nullptr || task->spurious_index == Task::kNowhere) return nullptr;
        ++followed_;
        left_ = left_.subspan(1);
        // This step is the first of the run that follows.
        if (!left_.empty() && left_.front().kind == Directive::Kind::run &&
            left_.front().task == directive.task) {
          ++followed_;
          steps_ = 1;
        }
        return task;
      case Directive::Kind::late:
        run_late(Nanoseconds(static_cast<std::int64_t>(directive.count)));
        return nullptr;
      case Directive::Kind::hold:
        ++followed_;
        holds_ = progress.held = true;
        return nullptr;
      case Directive::Kind::start_up:
        if (run_.tasks().size() == 1) return task;
        ++followed_;
        progress.performed = {};
        return nullptr;
      case Directive::Kind::choose:
      case Directive::Kind::ignore:
        return nullptr;
    }
    return nullptr;
  }

  /// An `amount` of zero means up to the next timer. The clock stops short where the run's lateness is spent.
  void run_late(Nanoseconds amount) {
    // An exhaustive search passes idle tasks in this way under the relaxed clock too.
    const bool passes_idlers = run_.settings().clock == Clock::relaxed && !run_.is_closing() &&
                               run_.steps() < run_.settings().unmerged_steps;
    const Nanoseconds left = passes_idlers ? Nanoseconds::max() : run_.lateness_left();
    const VirtualTime until =
        amount == Nanoseconds::zero() ? run_.next_deadline() : run_.deadline_after(amount);
    if (until == kNever || left == Nanoseconds::zero()) return;
    const VirtualTime limit = run_.deadline_after(left);
    if (until <= limit) ++followed_;
    run_.move_clock(std::min(until, limit), ClockMove::late);
  }

  Task* next_for(const Candidates& from, const Directive& run, const Progress& progress, Task* current) {
    Task* task = live_task(progress);
    if (task == nullptr)
      return run.insists && progress.task == nullptr ? &help(from, current, true) : nullptr;
    const bool arrived = run.count != 0 && has_reached(run, progress, *task);
    if (run.insists && !arrived) {
      if (!task->ready() || is_helping(current)) return &help(from, current, false);
    } else {
      const bool has_blocked = steps_ != 0 && task->transitions != 0;
      if (!task->ready() || has_blocked || (!run.insists && steps_ >= kLongestDirectedRun)) return nullptr;
      if (arrived && (!run.overruns || steps_ == 0)) return nullptr;
    }
    if (steps_++ == 0) ++followed_;
    helper_ = nullptr;
    return task;
  }

  [[nodiscard]] bool is_helping(const Task* current) const {
    return current != nullptr && current == helper_ && !current->yielding;
  }

  /// Who runs while a directive waits for its task. One that was stopped on purpose is the last resort, and a
  /// task that has yet to be spawned most likely comes from one of the first.
  Task& help(const Candidates& from, Task* current, bool to_spawn) {
    if (is_helping(current)) return *current;
    const auto order = [this, to_spawn](const Task* task) {
      return std::tuple(task->yielding, progress_of(task->name).stopped,
                        to_spawn && !task->yielding ? raw(task->id) : task->last_step);
    };
    helper_ = *std::ranges::min_element(shortlist(from, run_), {}, order);
    return *helper_;
  }

  [[nodiscard]] bool has_reached(const Directive& directive, const Progress& progress, const Task& task) {
    if (directive.value != 0) {
      const bool is_there = task.pending.op == directive.op && traced_code(task) == directive.value;
      return performed_at_[site_key(task.name, directive.op, directive.value)] + (is_there ? 1U : 0U) >=
             directive.count;
    }
    const bool is_next =
        task.pending.op == directive.op && !ignored_.covers(task.pending, progress.ignored_last);
    return progress.performed[raw(directive.op)] + (is_next ? 1U : 0U) >= directive.count;
  }

  /// A held task waits for the others, and for a while for the clock: a ticker would keep it waiting for
  /// ever. The strict clock never passes a task that could run.
  Task& instead_of(const Candidates& from, Task& held) {
    constexpr std::uint32_t kMostClockMoves = 1000;
    for (;;) {
      Task* oldest = nullptr;
      for (Task* task : shortlist(from, run_)) {
        if (!progress_of(task->name).held && (oldest == nullptr || task->last_step < oldest->last_step))
          oldest = task;
      }
      if (oldest != nullptr) return *oldest;
      if (run_.settings().clock == Clock::strict) return held;
      if (run_.next_deadline() == kNever || run_.outcome().late_timers >= kMostClockMoves) return held;
      run_.move_clock(run_.next_deadline(), ClockMove::late);
    }
  }

  RunView& run_;
  std::uint64_t& followed_;
  bool* has_met_departure_;
  std::span<const Directive> left_;
  Ignored ignored_;
  Map<Progress*> by_name_;
  Map<std::uint64_t> alternatives_taken_;
  Map<std::uint64_t> performed_at_;
  std::uint64_t steps_ = 0;  ///< Made so far for the first directive of `left_`.
  Task* helper_ = nullptr;
  bool holds_ = false;
};

}  // namespace

Picker& make_directed(RunView& run, const Directions& directions, Picker& rest) {
  return make_for_run<Directed>(run, directions, rest);
}

}  // namespace reweave::engine
