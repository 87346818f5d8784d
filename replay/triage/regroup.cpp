#include "replay/triage/regroup.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

namespace reweave::replay {
namespace {

using Index = std::size_t;
constexpr Index kNone = ~Index{0};
constexpr std::size_t kMostRegroupedSteps = 200'000;
/// How many tasks are looked at for each turn.
constexpr std::size_t kMostConsidered = 256;

/// A step, or an operation that was pending at the end.
struct Step {
  Event event;
  Op op{};
  std::uint64_t occurrence = 0;  ///< At its site, in its task's life.
  std::size_t epoch = 0;         ///< Counts the moves of the clock and the settles, which no step may cross.
  bool had_blocked = false;
  bool failed = false;
  std::vector<Index> after;
};

struct Thread {
  std::vector<Index> steps;
  std::size_t taken = 0;
  // While the trace is read.
  std::map<SiteId, std::uint64_t> occurrences;
  std::vector<Index> next_after;
  bool has_blocked = false;

  [[nodiscard]] Index last() const { return steps.empty() ? kNone : steps.back(); }
};

struct Uses {
  Index write = kNone;
  std::vector<Index> reads;
};

class Regrouping {
 public:
  explicit Regrouping(const recorder::Trace& trace)
      : trace_(&trace), names_(task_names(trace)), threads_(names_.size()) {}

  Schedule finish() && {
    Event event;
    for (EventReader reader = trace_->read(); reader.next(event);) {
      if (steps_.size() > kMostRegroupedSteps || raw(event.task) >= threads_.size()) return {};
      read(event);
    }
    schedule_ = directives_of(*trace_);
    std::erase_if(schedule_, [](const Directive& kept) { return kept.kind != Directive::Kind::choose; });
    done_.resize(steps_.size());
    for (Index oldest = 0; oldest < steps_.size(); ++oldest) {
      while (!done_[oldest] && steps_[oldest].event.kind == EventKind::step) {
        for (; epoch_ < steps_[oldest].epoch; ++epoch_) {
          if (lateness_[epoch_] != 0)
            schedule_.push_back({.kind = Directive::Kind::late, .count = lateness_[epoch_]});
        }
        take_turn(choose(steps_[oldest].event.task));
      }
    }
    return std::move(schedule_);
  }

 private:
  void read(const Event& event) {
    Thread& thread = threads_[raw(event.task)];
    const bool names_task =
        event.kind == EventKind::spawn || (event.kind == EventKind::wake && event.flags == raw(Waker::task));
    if (event.kind == EventKind::step || event.kind == EventKind::pending) {
      add_step(event, thread);
    } else if (event.kind == EventKind::block) {
      thread.has_blocked = true;
    } else if (names_task && event.value < threads_.size()) {
      thread.next_after = {threads_[event.value].last()};
    } else if (event.kind == EventKind::also && thread.last() != kNone) {
      use(thread.last(), event.object(), static_cast<Access>(event.flags));
    } else if (event.kind == EventKind::fail && thread.last() != kNone) {
      steps_[thread.last()].failed = true;
    } else if (event.kind == EventKind::settle) {
      lateness_.push_back(0);
    } else if (event.kind == EventKind::clock) {
      lateness_.push_back(event.flags == raw(ClockMove::late) ? event.value - now_ : 0);
      now_ = event.value;
    }
  }

  void add_step(const Event& event, Thread& thread) {
    const Op op = trace_->site(event.site()).op;
    thread.steps.push_back(steps_.size());
    steps_.push_back({event, op, ++thread.occurrences[event.site()], lateness_.size(),
                      std::exchange(thread.has_blocked, false), false, std::exchange(thread.next_after, {})});
    if (event.kind == EventKind::pending) return;
    final_ = thread.last();
    if (op == Op::join)
      steps_.back().after.push_back(threads_.at(trace_->object(event.object()).address).last());
    use(thread.last(), event.object(), access_of(op));
  }

  void use(Index step, ObjectId object, Access access) {
    if (object == ObjectId::none || access == Access::none) return;
    Uses& uses = uses_[object];
    std::vector<Index>& after = steps_[step].after;
    after.push_back(uses.write);
    if (access == Access::read) {
      uses.reads.push_back(step);
      return;
    }
    after.insert(after.end(), uses.reads.begin(), uses.reads.end());
    uses = {step};
  }

  /// How many of its steps a task will have taken if it runs now.
  [[nodiscard]] std::size_t reach(TaskId task) const {
    const Thread& thread = threads_[raw(task)];
    const auto is_met = [&](Index index) {
      return index == kNone || done_[index] || steps_[index].event.task == task;
    };
    std::size_t end = thread.taken;
    for (; end < thread.steps.size(); ++end) {
      const Step& step = steps_[thread.steps[end]];
      const bool breaks_turn = end != thread.taken && step.event.has(step_flag::kSpurious);
      if (step.event.kind != EventKind::step || step.epoch != epoch_ || breaks_turn) break;
      if (!std::ranges::all_of(step.after, is_met)) break;
    }
    return end;
  }

  /// Whether a task that stops after `end` steps could not have gone on.
  [[nodiscard]] bool stops_by_itself(TaskId task, std::size_t end) const {
    const Thread& thread = threads_[raw(task)];
    if (end == thread.steps.size()) return true;
    const Step& next = steps_[thread.steps[end]];
    if (next.op != Op::lock) return next.had_blocked || next.op == Op::join || next.op == Op::yield;
    const auto holder = holders_.find(next.event.object());
    return holder != holders_.end() && holder->second != task;
  }

  /// The turn with the run's last step comes only when no other can, since the run may end in it.
  [[nodiscard]] TaskId choose(TaskId oldest) {
    while (threads_[first_live_].taken == threads_[first_live_].steps.size()) ++first_live_;
    for (std::size_t index = first_live_; index < std::min(threads_.size(), first_live_ + kMostConsidered);
         ++index) {
      const auto task = static_cast<TaskId>(index);
      const std::size_t end = reach(task);
      if (end == threads_[index].taken || !stops_by_itself(task, end)) continue;
      const Index last = threads_[index].steps[end - 1];
      if (last != final_ || steps_[threads_[index].last()].had_blocked) return task;
    }
    return oldest;
  }

  void take_turn(TaskId task) {
    Thread& thread = threads_[raw(task)];
    const TaskName name = names_[raw(task)];
    if (steps_[thread.steps[thread.taken]].event.has(step_flag::kSpurious)) {
      schedule_.push_back({.kind = Directive::Kind::wake, .task = name});
    }
    for (const std::size_t end = reach(task); thread.taken < end; ++thread.taken) {
      const Step& step = steps_[thread.steps[thread.taken]];
      done_[thread.steps[thread.taken]] = true;
      if (takes_hold(step.op) && !step.failed) holders_[step.event.object()] = task;
      if (ends_hold(step.op)) holders_.erase(step.event.object());
    }
    Directive& run = schedule_.emplace_back(Directive{.task = name});
    if (thread.taken == thread.steps.size()) return;
    const Step& next = steps_[thread.steps[thread.taken]];
    run.op = next.op;
    run.count = next.occurrence;
    run.value = trace_->site(next.event.site()).code;
  }

  const recorder::Trace* trace_;
  std::vector<TaskName> names_;
  std::vector<Thread> threads_;
  std::vector<Step> steps_;
  Index final_ = kNone;
  std::unordered_map<ObjectId, Uses> uses_;
  std::vector<std::uint64_t> lateness_;  ///< At the end of each epoch but the last.
  std::uint64_t now_ = 0;

  std::vector<bool> done_;
  std::unordered_map<ObjectId, TaskId> holders_;
  std::size_t epoch_ = 0;
  std::size_t first_live_ = 0;
  Schedule schedule_;
};

}  // namespace

Schedule regrouped(const recorder::Trace& trace) { return Regrouping(trace).finish(); }

}  // namespace reweave::replay
