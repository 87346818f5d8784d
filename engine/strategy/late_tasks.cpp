// Holds tasks up as a loaded machine would, so that timers and signals overtake them.
//
// A hold begins at a random step and has one of two forms. Either the whole program pauses, and the clock
// moves at once. Or one task is kept from the strategy while the others run, and the clock moves from timer
// to timer whenever they are all blocked, so that a loop of short sleeps can run out of tries. Only the moves
// of the clock are recorded: the rest is an ordinary schedule.
#include <algorithm>
#include <bit>

#include "engine/base/random_source.h"
#include "engine/strategy/shortlist.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

/// A hold ends after this many steps of the others, which may be polling for the task that is held.
constexpr std::uint64_t kMostStepsInHold = 2048;

/// The range of a hold's length, where the settings allow it and it does not end at a timer.
constexpr std::chrono::microseconds kShortestHold{64};
constexpr std::chrono::seconds kLongestTimedHold{32};

/// With odds by place, a place's first visit starts a hold once in 2 to 2^this times.
constexpr std::uint64_t kMostPlaceBits = 7;

constexpr std::uint64_t kStepsPerIdleMove = 64;

class LateTasks final : public PickerWrapper {
 public:
  LateTasks(RunView& run, Picker& inner, std::uint64_t steps, std::uint64_t seed)
      : PickerWrapper(inner), run_(run), random_(seed), steps_(steps) {
    holds_left_ = random_.below(3) == 0 ? 2 : 1;
    if (random_.below(2) == 0)
      place_bits_ = 1 + random_.below(std::min<std::uint64_t>(std::bit_width(steps), kMostPlaceBits));
    next_hold_ = run.steps() + random_.below(steps);
  }

  Task& pick(const Candidates& from, Task* current) override {
    if (held_ == TaskId::none && holds_left_ != 0 && !from.ready.empty()) consider_hold(from, current);
    Task* const held = held_ != TaskId::none ? keep_holding(from) : nullptr;
    if (held == nullptr) return inner_.pick(from, current);
    others_.running = from.running;
    others_.may_wake_spuriously = from.may_wake_spuriously;
    others_.ready.clear();
    for (Task* task : from.ready) {
      if (task != held) others_.ready.push(task);
    }
    Task& chosen = inner_.pick(others_, current != held ? current : nullptr);
    return &chosen != held ? chosen : *others_.ready[0];
  }

 private:
  /// Half of the runs take any step with equal odds. The others favour places in the code that have seldom
  /// been reached, which a busy loop would otherwise drown.
  bool is_due(const Task& task) {
    if (place_bits_ == 0) return run_.steps() >= next_hold_;
    return random_.below(++visits_[raw(task.site)] << place_bits_) == 0;
  }

  void consider_hold(const Candidates& from, Task* current) {
    const Task& task = current != nullptr && random_.below(2) == 0
                           ? *current
                           : *from.ready[random_.below(from.ready.size())];
    if (!is_due(task) || run_.lateness_left() == Nanoseconds::zero()) return;
    const bool pauses_all = from.ready.size() > kMostShortlisted || random_.below(3) == 0;
    if ((pauses_all || from.ready.size() == 1) && !is_worth_moving_now()) return;
    --holds_left_;
    is_put_off_ = false;
    next_hold_ = run_.steps() + 1 + random_.below(steps_ / 2 + 1);
    // An event loop shows the engine only its first timer, so some holds must go past all that are known.
    ends_at_timer_ = random_.below(2) == 0;
    until_ = run_.deadline_after(draw_length());
    if (pauses_all) return run_.move_clock(aims_at_timer() ? run_.next_deadline() : until_, ClockMove::late);
    held_ = task.id;
    last_step_ = run_.steps() + kMostStepsInHold;
    outlasts_wakeups_ = random_.below(2) == 0;
  }

  Nanoseconds draw_length() {
    const Nanoseconds most = std::min<Nanoseconds>(run_.lateness_left(), kLongestTimedHold);
    if (ends_at_timer_ || most <= kShortestHold || random_.below(2) == 0) return most;
    const auto doublings = std::bit_width(static_cast<std::uint64_t>(most / kShortestHold));
    return most / (std::int64_t{1} << random_.below(doublings));
  }

  /// Whether moving the clock could make any difference.
  [[nodiscard]] bool is_time_observed() const {
    return run_.next_deadline() != kNever || run_.outcome().met.has(Variation::time_of_day);
  }

  /// A move that reaches no timer, and that no reading will show, only shifts the timers that are set later.
  /// So it is mostly put off, and then not always made at the first step that would do.
  bool is_worth_moving_now() {
    const VirtualTime next = run_.next_deadline();
    const bool is_worth = run_.outcome().met.has(Variation::time_of_day) ||
                          (next != kNever && (next - run_.now() <= run_.lateness_left() ||
                                              random_.below(kStepsPerIdleMove) == 0));
    const bool was_put_off = std::exchange(is_put_off_, is_put_off_ || !is_worth);
    return is_worth && (!was_put_off || random_.below(4) == 0);
  }

  /// Whether the hold is to end at the next timer, and the settings allow that.
  [[nodiscard]] bool aims_at_timer() const {
    const VirtualTime next = run_.next_deadline();
    return ends_at_timer_ && next != kNever && next - run_.now() <= run_.lateness_left();
  }

  /// Moves the clock until another task is ready. Returns the task to leave out of this pick, if any.
  Task* keep_holding(const Candidates& from) {
    Task* const held = run_.tasks()[raw(held_)];
    if (held == nullptr || run_.steps() >= last_step_ || from.ready.size() > kMostShortlisted)
      return release();
    if (!held->ready()) return nullptr;
    while (from.ready.size() == 1 && run_.now() < until_) {
      const Nanoseconds left = run_.lateness_left();
      if (left == Nanoseconds::zero() || !is_time_observed()) return release();
      if (aims_at_timer()) until_ = run_.next_deadline();
      const VirtualTime next = std::min({until_, run_.next_deadline(), run_.deadline_after(left)});
      if (next == kNever) return release();
      run_.move_clock(next, ClockMove::late);
    }
    // At the end, the tasks that the last timer woke either go first or compete with the one that was held.
    return from.ready.size() > 1 && (run_.now() < until_ || outlasts_wakeups_) ? held : release();
  }

  Task* release() {
    held_ = TaskId::none;
    return nullptr;
  }

  RunView& run_;
  RandomSource random_;
  std::uint64_t steps_;
  std::uint32_t holds_left_ = 0;
  bool is_put_off_ = false;
  std::uint64_t next_hold_ = 0;   ///< The step at which it is due, unless the odds are by place.
  std::uint64_t place_bits_ = 0;  ///< 0 if they are not.
  Map<std::uint64_t> visits_;     ///< By SiteId.

  // The present hold.
  TaskId held_ = TaskId::none;
  VirtualTime until_{};
  std::uint64_t last_step_ = 0;
  bool ends_at_timer_ = false;
  bool outlasts_wakeups_ = false;
  Candidates others_;
};

}  // namespace

Picker& make_late_tasks(RunView& run, Picker& inner, std::uint64_t steps, std::uint64_t seed) {
  return make_for_run<LateTasks>(run, inner, steps, seed);
}

}  // namespace reweave::engine
