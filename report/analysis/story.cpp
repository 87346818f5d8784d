#include "report/analysis/story.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace reweave::report {
namespace {

/// When the story is too long, lighter items go first.
namespace weight {
constexpr int kBackground = 10;    // What led up to the ending.
constexpr int kSetting = 20;       // A task's first operation after a switch to it, and clock jumps.
constexpr int kApproach = 30;      // What a preempted task did last, and next.
constexpr int kInterference = 40;  // What others did to its objects meanwhile.
constexpr int kOrder = 45;         // The two steps that have to change places for a pass.
constexpr int kLastNotify = 46;    // The last one before a graph.
constexpr int kEnding = 50;        // What the ending rests on.
constexpr int kDeparture = 60;     // Preemptions, and the departures of every kind of choice.
constexpr int kLostWakeup = 70;
}  // namespace weight

/// Whether a step says something by itself, rather than being the tail of another or mere bookkeeping.
bool is_significant_op(Op op) {
  return op != Op::start && op != Op::spawn && !is_sequel(op) && op != Op::join && op != Op::fence &&
         op != Op::locked_fence && !ends_hold(op);
}

/// Which objects more than one task comes to.
std::vector<bool> shared_objects(const recorder::Trace& trace) {
  std::vector<TaskId> first(trace.objects.size(), TaskId::none);
  std::vector<bool> is_shared(first.size());
  Event event;
  for (EventReader reader = trace.read(); reader.next(event);) {
    if (event.kind != EventKind::step && event.kind != EventKind::pending) continue;
    TaskId& user = first.at(raw(event.object()));
    if (user == TaskId::none) user = event.task;
    if (user != event.task) is_shared[raw(event.object())] = true;
  }
  return is_shared;
}

auto position(const StoryItem& item) {
  return std::tuple(item.step, !item.moment.is(EventKind::step) || item.kind == StoryItem::Kind::preempted,
                    item.kind != StoryItem::Kind::preempted, item.moment.event.task);
}

class StoryBuilder {
 public:
  explicit StoryBuilder(const Names& names) : names_(&names), tasks_(names.tasks().size()) {}

  void observe(const Moment& moment) {
    if (moment.departure()) offer(moment, weight::kDeparture);
    if (moment.is(EventKind::choice) && moment.event.flags == raw(ChoiceKind::listener))
      offer(moment, weight::kOrder);
    if (moment.is(EventKind::clock)) {
      if (moment.departure()) ++late_timers_;
      last_clock_ = moment;
    }
    if (moment.is(EventKind::block) || moment.is(EventKind::finish)) {
      tasks_[raw(moment.event.task)].is_running = false;
    }
    if (moment.is(EventKind::finish)) last_finishes_ = {last_finishes_.back(), moment};
    if (moment.is(EventKind::wake) || moment.is(EventKind::spawn)) make_runnable(moment);
    if (moment.is(EventKind::wake) && notify_ != nullptr && notify_->moment.step == moment.step)
      notify_->after = moment;
    if (moment.is(EventKind::step)) step(moment);
    if (moment.is(HandlerStage::enter) || moment.is(HandlerStage::break_call))
      tasks_[raw(moment.event.task)].last_signal = moment;
    if (moment.result && moment.result->kind == ResultKind::dropped && !std::exchange(has_dropped_, true))
      offer(moment, weight::kEnding);
    if (moment.is(EventKind::pending)) resume(moment);
  }

  /// For a moment after the story's end, which may yet show where a task was preempted.
  void observe_later(const Moment& moment) {
    if (!moment.is(EventKind::step) && !moment.is(EventKind::pending)) return;
    resume(moment);
    if (!items_.empty() && items_.back().step == moment.step) items_.pop_back();
  }

  void conclude(const WaitGraph& graph, TaskId culprit) {
    std::vector<bool> in_cycle(tasks_.size());
    for (const TaskId task : graph.cycle) in_cycle[raw(task)] = true;
    for (const WaitGraph::Task& task : graph.tasks) {
      const Moment& pending = task.pending;
      if (in_cycle[raw(pending.event.task)] || (graph.cycle.empty() && culprit == TaskId::none)) {
        for (const Moment& obstacle : task.obstacles) offer(obstacle, weight::kEnding);
      }
      if (task.handler) offer(task.handler, weight::kEnding);
      if (!is_blocked(pending) && is_late(tasks_[raw(pending.event.task)]))
        offer(pending, weight::kInterference);
    }
    // With nothing else to blame: the notify that went to another, or a task that has gone.
    if (culprit == TaskId::none && graph.cycle.empty() &&
        std::ranges::none_of(graph.lost_wakeups, &WaitGraph::LostWakeup::is_certain)) {
      for (const Moment& finish : last_finishes_) offer(finish, weight::kBackground);
      offer_last_notifies(graph);
    }
    for (const WaitGraph::LostWakeup& lost : graph.lost_wakeups) {
      items_.push_back({lost.is_certain ? StoryItem::Kind::lost : StoryItem::Kind::event,
                        lost.notify,
                        lost.notify.step,
                        {},
                        weight::kLostWakeup});
      offer(lost.wait, weight::kLostWakeup);
    }
    if (last_clock_) offer(last_clock_, weight::kSetting);
    if (names_->has(culprit)) {
      for (const Moment& moment : tasks_[raw(culprit)].recent) offer(moment, weight::kBackground);
      offer(tasks_[raw(culprit)].recent.back(), weight::kApproach);
      if (const TaskState& task = tasks_[raw(culprit)]; task.last_signal.step >= task.recent.front().step)
        offer(task.last_signal, weight::kEnding);
      for (const Moment& moment : tasks_[raw(culprit)].influences) offer(moment, weight::kBackground);
    }
  }

  std::vector<StoryItem> build(std::size_t limit) {
    std::ranges::sort(items_, {},
                      [](const StoryItem& item) { return std::pair(position(item), -item.weight); });
    std::vector<StoryItem> story;
    for (const StoryItem& item : items_) {
      if (story.empty() || !is_same_line(story.back(), item)) {
        story.push_back(item);
      } else if (item.weight > story.back().weight) {
        story.back() = item;
      }
    }
    forget_early_departures(story, limit, limit / 3);
    keep_heaviest(story, limit);
    std::ranges::sort(story, {}, position);
    return story;
  }

 private:
  struct TaskState {
    std::array<Moment, 3> recent;      ///< Its last significant steps, the latest last.
    std::array<Moment, 3> influences;  ///< For each of those, the step before it on its object, if another's.
    Moment last;                       ///< Its last step other than a `resume`.
    Moment last_signal;                ///< Where it last entered a handler, or a signal broke its call.
    Moment approach;                   ///< What it did last before its preemption, in the same turn.
    StepNumber turn{};                 ///< The step at which it was last switched to, or spawned a task.
    std::uint64_t late_timers = 0;     ///< How many had fired when it last became runnable or did something.
    int steps_to_show = 0;             ///< A late timer woke it: these show the wait, and what it assumed.
    StepNumber preempted_after{};
    std::uint64_t preemptions_seen = 0;
    bool is_running = false;
    bool is_fresh =
        false;  ///< It has its first turn since a preemption, and has done nothing significant in it.
  };
  /// Enough for a story several times over. It bounds the memory that an unshrunk run takes.
  static constexpr std::size_t kCandidates = 256;

  /// A framework takes locks of its own to note a failure. Exceptions and futures use `once` flags, which
  /// matter only if tasks meet at them.
  [[nodiscard]] bool is_significant(const Moment& moment) const {
    if (!is_significant_op(moment.op) || is_framework_function(names_->backtrace(moment).call)) return false;
    if (names_->is_between_jobs(moment)) return false;
    if (moment.op == Op::exit_handler) return !names_->backtrace(moment).frames.empty();
    if (moment.op != Op::enter_once) return true;
    return is_shared_[raw(moment.event.object())] && !names_->backtrace(moment).frames.empty();
  }

  void offer_last_notifies(const WaitGraph& graph) {
    std::set<StackId> places;
    for (const WaitGraph::Task& task : graph.tasks) {
      const auto notify = last_notifies_.find(task.pending.event.object());
      if (task.pending.op != Op::wake_up || notify == last_notifies_.end()) continue;
      if (!places.insert(task.pending.stack).second) continue;
      items_.push_back(notify->second);
      offer(tasks_[raw(task.pending.event.task)].recent.back(), weight::kBackground);
    }
  }

  void follow_order(const Moment& moment) {
    if (order_ == nullptr || raw(moment.step) < order_->address) return;
    const bool overtakes = moment.event.task == order_->task && moment.event.object() == order_->object &&
                           is_significant_op(moment.op) && raw(moment.step) != order_->address;
    if (overtakes || raw(moment.step) == order_->address) offer(moment, weight::kOrder);
    if (overtakes) order_ = nullptr;
  }

  void step(const Moment& moment) {
    const Event& event = moment.event;
    TaskState& task = tasks_[raw(event.task)];
    if (event.has(step_flag::kPreemption) && running_ != event.task) {
      interrupt(running_, StepNumber{raw(moment.step) - 1});
    }
    if (std::exchange(running_, event.task) != event.task) {
      task.turn = moment.step;
      task.is_fresh = task.is_fresh || (preempted_ != 0 && task.preemptions_seen != preemptions_);
      task.preemptions_seen = preemptions_;
    }
    task.is_running = true;
    resume(moment);
    if (moment.op == Op::spawn) task.turn = moment.step;
    if (!is_sequel(moment.op)) task.last = moment;
    follow_order(moment);
    if (moment.op == Op::notify_one || moment.op == Op::notify_all) {
      notify_ = &(last_notifies_[event.object()] = {
                      StoryItem::Kind::event, moment, moment.step, {}, weight::kLastNotify});
    }
    if (!is_significant(moment)) return;

    if (is_late(task) || task.steps_to_show > 0) offer(moment, weight::kInterference);
    task.steps_to_show = std::max(task.steps_to_show - 1, 0);
    task.late_timers = late_timers_;
    if (std::exchange(task.is_fresh, false)) offer(moment, weight::kSetting);
    std::shift_left(task.recent.begin(), task.recent.end(), 1);
    std::shift_left(task.influences.begin(), task.influences.end(), 1);
    task.recent.back() = moment;
    task.influences.back() = {};
    if (event.object() == ObjectId::none) return;
    // Jobs interleave without any switch between tasks.
    if (is_direct_step_of_job(names_->backtrace(moment))) offer(moment, weight::kSetting);
    Moment& before = last_use_[raw(event.object())];
    if (before && before.event.task != event.task && conflict(access_of(before.op), access_of(moment.op))) {
      task.influences.back() = before;
      // One of the two was preempted next to its step, so their order is what the preemption bought.
      const TaskState& other = tasks_[raw(before.event.task)];
      const bool overtook =
          other.preempted_after != StepNumber::none && other.recent.back().step == before.step;
      if (overtook || resumed_at_ == moment.step) offer(overtook ? moment : before, weight::kInterference);
    }
    before = moment;
  }

  void make_runnable(const Moment& moment) {
    TaskState& task = tasks_[raw(moment.event.task)];
    task.late_timers = late_timers_;
    const bool by_clock = moment.is(EventKind::wake) && moment.event.flags == raw(Waker::clock);
    if (by_clock && last_clock_.event.flags == raw(ClockMove::late)) task.steps_to_show = 2;
  }

  /// Whether a late timer fired while the task could have run.
  [[nodiscard]] bool is_late(const TaskState& task) const { return task.late_timers != late_timers_; }

  void interrupt(TaskId preempted, StepNumber after) {
    TaskState& task = tasks_[raw(preempted)];
    if (!task.is_running || task.preempted_after != StepNumber::none) return;
    task.preempted_after = after;
    ++preempted_;
    ++preemptions_;
    task.approach = task.recent.back().step >= task.turn ? task.recent.back() : Moment();
  }

  /// Only a task's next operation shows where it was preempted.
  void resume(const Moment& moment) {
    TaskState& task = tasks_[raw(moment.event.task)];
    if (task.preempted_after == StepNumber::none) return;
    --preempted_;
    items_.push_back({StoryItem::Kind::preempted, moment,
                      std::exchange(task.preempted_after, StepNumber::none), task.last, weight::kDeparture});
    if (moment.op != Op::spawn) offer(task.approach, weight::kApproach);
    if (!moment.is(EventKind::step)) return;
    resumed_at_ = moment.step;
    task.is_fresh = true;
    if (is_significant(moment)) offer(moment, weight::kApproach);
  }

  void offer(const Moment& moment, int importance) {
    if (moment) items_.push_back({StoryItem::Kind::event, moment, moment.step, {}, importance});
    if (items_.size() < 2 * kCandidates) return;
    forget_early_departures(items_, kCandidates / 4, kCandidates / 4);
    keep_heaviest(items_, kCandidates);
  }

  /// More than `most` departures would crowd out all else. The last few with their surroundings say more.
  static void forget_early_departures(std::vector<StoryItem>& items, std::size_t most, std::size_t kept) {
    std::vector<StepNumber> steps;
    for (const StoryItem& item : items) {
      if (item.weight == weight::kDeparture) steps.push_back(item.step);
    }
    if (steps.size() <= most) return;
    std::ranges::sort(steps, std::greater{});
    std::erase_if(items, [last_forgotten = steps[kept]](const StoryItem& item) {
      return item.step <= last_forgotten &&
             (item.weight == weight::kDeparture || item.weight < weight::kOrder);
    });
  }

  /// Among equals, those nearest to the ending stay.
  static void keep_heaviest(std::vector<StoryItem>& items, std::size_t count) {
    if (items.size() <= count) return;
    std::ranges::nth_element(items, items.begin() + static_cast<std::ptrdiff_t>(count), std::greater{},
                             [](const StoryItem& item) { return std::pair(item.weight, position(item)); });
    items.resize(count);
  }

  /// One call of the user's can be many steps. They make one item, unless each is essential.
  [[nodiscard]] bool is_same_line(const StoryItem& first, const StoryItem& second) const {
    if (position(first) == position(second)) return true;
    if (std::min(first.weight, second.weight) >= weight::kEnding) return false;
    if (!first.moment.has_task() || !second.moment.has_task()) return false;
    // One task may run two jobs that do the same.
    if (first.moment.site == second.moment.site && is_direct_step_of_job(names_->backtrace(first.moment)))
      return false;
    const std::string& where = names_->backtrace(first.moment).place().where;
    return first.moment.event.task == second.moment.event.task && !where.empty() &&
           where == names_->backtrace(second.moment).place().where;
  }

  const Names* names_;
  std::vector<TaskState> tasks_;
  std::vector<Moment> last_use_ = std::vector<Moment>(names_->trace().objects.size());
  std::vector<bool> is_shared_ = shared_objects(names_->trace());
  const recorder::Note* order_ = deciding_order_in(names_->trace());  ///< Until both of its steps are told.
  std::map<ObjectId, StoryItem> last_notifies_;
  StoryItem* notify_ = nullptr;  ///< The latest of those.
  std::vector<StoryItem> items_;
  TaskId running_ = TaskId::root;
  StepNumber resumed_at_{};
  Moment last_clock_;
  std::uint64_t late_timers_ = 0;
  std::uint64_t preemptions_ = 0;
  std::size_t preempted_ = 0;  ///< Tasks that have not gone on since theirs.
  std::array<Moment, 2> last_finishes_;
  bool has_dropped_ = false;  ///< A datagram has been dropped.
};

}  // namespace

std::vector<StoryItem> story_of(const Names& names, const WaitGraph& graph, TaskId culprit, std::size_t limit,
                                std::optional<StepNumber> last) {
  StoryBuilder builder(names);
  MomentReader reader(names.trace());
  for (Moment moment; reader.next(moment);) {
    if (last && moment.step > *last) {
      builder.observe_later(moment);
    } else {
      builder.observe(moment);
    }
  }
  builder.conclude(last ? WaitGraph{} : graph, culprit);
  return builder.build(limit);
}

}  // namespace reweave::report
