#include "report/analysis/story.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

namespace reweave::report {
namespace {

/// When the story is too long, lighter beats go first.
namespace weight {
constexpr int kBackground = 10;    // What led up to the ending.
constexpr int kSetting = 20;       // A task's first operation after a switch to it, and clock jumps.
constexpr int kApproach = 30;      // What a preempted task did last, and next.
constexpr int kInterference = 40;  // What others did to its objects meanwhile.
constexpr int kEnding = 50;        // What the ending rests on.
constexpr int kDeparture = 60;     // Preemptions, spurious wakeups and late timers.
constexpr int kLostWakeup = 70;
}  // namespace weight

/// Whether a step says something by itself, rather than being the tail of another or mere bookkeeping.
bool is_telling(Op op) {
  return op != Op::start && op != Op::resume && op != Op::destroy && op != Op::fence && !ends_hold(op);
}

auto position(const Beat& beat) {
  return std::tuple(beat.step, !beat.moment.is(EventKind::step) || beat.kind == Beat::Kind::preempted,
                    beat.kind != Beat::Kind::preempted, beat.moment.event.task);
}

class Narrator {
 public:
  explicit Narrator(const Cast& cast) : cast_(&cast), tasks_(cast.tasks().size()) {}

  void observe(const Moment& moment) {
    if (moment.is(EventKind::clock)) {
      const bool late = moment.event.flags == raw(ClockMove::late);
      if (late) offer(moment, weight::kDeparture);
      if (late) interrupt(running_, moment.step);
      last_clock_ = moment;
    }
    if (moment.is(EventKind::block) || moment.is(EventKind::finish)) {
      tasks_[raw(moment.event.task)].is_running = false;
    }
    if (moment.is(EventKind::step)) step(moment);
    if (moment.is(EventKind::pending)) resume(moment);
  }

  void conclude(const Standstill& standstill, TaskId culprit) {
    std::vector<bool> in_cycle(tasks_.size());
    for (const TaskId task : standstill.cycle) in_cycle[raw(task)] = true;
    for (const Standstill::Task& task : standstill.tasks) {
      const Moment& pending = task.pending;
      if (in_cycle[raw(pending.event.task)] || (standstill.cycle.empty() && culprit == TaskId::none)) {
        for (const Moment& obstacle : task.obstacles) offer(obstacle, weight::kEnding);
      }
      if (pending.op == Op::start && last_clock_.event.flags == raw(ClockMove::late)) {
        offer(pending, weight::kEnding);
      }
    }
    for (const Standstill::LostWakeup& lost : standstill.lost_wakeups) {
      beats_.push_back({Beat::Kind::lost, lost.notify, lost.notify.step, {}, weight::kLostWakeup});
      offer(lost.wait, weight::kLostWakeup);
    }
    if (last_clock_) offer(last_clock_, weight::kSetting);
    if (cast_->has(culprit)) {
      for (const Moment& moment : tasks_[raw(culprit)].recent) offer(moment, weight::kBackground);
      offer(tasks_[raw(culprit)].recent.back(), weight::kApproach);
      for (const Moment& moment : tasks_[raw(culprit)].influences) offer(moment, weight::kBackground);
    }
  }

  std::vector<Beat> tell(std::size_t limit) {
    std::ranges::sort(beats_, {}, [](const Beat& beat) { return std::pair(position(beat), -beat.weight); });
    std::vector<Beat> story;
    for (const Beat& beat : beats_) {
      if (story.empty() || !is_same_line(story.back(), beat)) {
        story.push_back(beat);
      } else if (beat.weight > story.back().weight) {
        story.back() = beat;
      }
    }
    keep_heaviest(story, limit);
    std::ranges::sort(story, {}, position);
    return story;
  }

 private:
  struct TaskState {
    std::array<Moment, 3> recent;      ///< Its last telling steps, the latest last.
    std::array<Moment, 3> influences;  ///< For each of those, the step before it on its object, if another's.
    Op last_op{};
    StepNumber preempted_after{};
    bool is_running = false;
    bool is_fresh = false;  ///< It was switched to by a departure, and has done nothing telling since.
  };
  /// Enough for a story several times over. It bounds the memory that an unshrunk run takes.
  static constexpr std::size_t kCandidates = 256;

  void step(const Moment& moment) {
    const Event& event = moment.event;
    TaskState& task = tasks_[raw(event.task)];
    if (event.has(step_flag::kPreemption) && running_ != event.task) {
      interrupt(running_, StepNumber{raw(moment.step) - 1});
      task.is_fresh = true;
    }
    running_ = event.task;
    task.is_running = true;
    resume(moment);
    if (event.has(step_flag::kSpurious) && !moment.failed) offer(moment, weight::kDeparture);
    if (moment.op != Op::resume) task.last_op = moment.op;
    if (!is_telling(moment.op)) return;

    if (std::exchange(task.is_fresh, false)) offer(moment, weight::kSetting);
    std::shift_left(task.recent.begin(), task.recent.end(), 1);
    std::shift_left(task.influences.begin(), task.influences.end(), 1);
    task.recent.back() = moment;
    task.influences.back() = {};
    if (event.object() == ObjectId::none) return;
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

  void interrupt(TaskId victim, StepNumber after) {
    TaskState& task = tasks_[raw(victim)];
    if (!task.is_running || task.preempted_after != StepNumber::none) return;
    task.preempted_after = after;
    offer(task.recent.back(), weight::kApproach);
  }

  /// Only a task's next operation shows where it was preempted.
  void resume(const Moment& moment) {
    TaskState& task = tasks_[raw(moment.event.task)];
    if (task.preempted_after == StepNumber::none) return;
    beats_.push_back({Beat::Kind::preempted, moment, std::exchange(task.preempted_after, StepNumber::none),
                      task.last_op, weight::kDeparture});
    if (!moment.is(EventKind::step)) return;
    resumed_at_ = moment.step;
    task.is_fresh = true;
    if (is_telling(moment.op)) offer(moment, weight::kApproach);
  }

  void offer(const Moment& moment, int importance) {
    if (moment) beats_.push_back({Beat::Kind::event, moment, moment.step, {}, importance});
    if (beats_.size() >= 2 * kCandidates) keep_heaviest(beats_, kCandidates);
  }

  /// Among equals, those nearest to the ending stay.
  static void keep_heaviest(std::vector<Beat>& beats, std::size_t count) {
    if (beats.size() <= count) return;
    std::ranges::nth_element(beats, beats.begin() + static_cast<std::ptrdiff_t>(count), std::greater{},
                             [](const Beat& beat) { return std::pair(beat.weight, position(beat)); });
    beats.resize(count);
  }

  /// One call of the user's can be many steps. They make one beat, unless each is essential.
  [[nodiscard]] bool is_same_line(const Beat& first, const Beat& second) const {
    if (position(first) == position(second)) return true;
    if (std::min(first.weight, second.weight) >= weight::kEnding) return false;
    if (!first.moment.has_task() || !second.moment.has_task()) return false;
    const std::string& where = cast_->backtrace(first.moment).place().where;
    return first.moment.event.task == second.moment.event.task && !where.empty() &&
           where == cast_->backtrace(second.moment).place().where;
  }

  const Cast* cast_;
  std::vector<TaskState> tasks_;
  std::vector<Moment> last_use_ = std::vector<Moment>(cast_->trace().objects.size());
  std::vector<Beat> beats_;
  TaskId running_ = TaskId::root;
  StepNumber resumed_at_{};
  Moment last_clock_;
};

}  // namespace

std::vector<Beat> story_of(const Cast& cast, const Standstill& standstill, TaskId culprit,
                           std::size_t limit) {
  Narrator narrator(cast);
  MomentReader reader(cast.trace());
  for (Moment moment; reader.next(moment);) narrator.observe(moment);
  narrator.conclude(standstill, culprit);
  return narrator.tell(limit);
}

}  // namespace reweave::report
