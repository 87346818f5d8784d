// One run of an exhaustive search: follow the lane's path, extend it, and note what else must be tried.
//
// A run that can show nothing new is not cut off, since that would cost a worker. It goes on to its end
// outside the search, and is counted as abandoned.
#include "engine/strategy/exhaustive/analysis.h"
#include "engine/strategy/exhaustive/cache.h"
#include "engine/strategy/exhaustive/races.h"
#include "engine/strategy/exhaustive/walk.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine::exhaustive {
namespace {

/// An event loop shows the engine only its first timer, so a late clock may also go this far past that.
constexpr Nanoseconds kOvershoot = std::chrono::seconds(30);

bool is_joining(const Task& task) { return task.pending.op == Op::join && task.gate != nullptr; }

/// Nothing that another task does can depend on when this step is made.
bool is_private(const Task& task) {
  return access_of(task.pending.op) == Access::none && !may_end_process(task.pending.op);
}

/// The order in which moves are taken when nothing else decides. A run that exits early has to be made again.
enum class Preference : std::uint8_t { none, clock, exit, spurious_wakeup, step, join, staying };

bool is_cut_short(Ending ending) {
  return verdict_of(ending) == Verdict::hang || verdict_of(ending) == Verdict::inconclusive;
}

class Exhaustive final : public Picker {
 public:
  Exhaustive(SearchedRun& run, Cache& cache)
      : run_(run),
        path_(cache.path),
        history_(cache.history),
        tracker_(cache.tracker),
        loops_(cache.loops),
        idlers_(cache.idlers),
        livelocks_(cache.livelocks) {
    run_.search().in_use = true;
    path_.begin(run_.search());
    history_.begin(run);
    tracker_.begin(run, history_);
    loops_.begin(run, history_);
    idlers_.begin(run, history_);
    livelocks_.begin(run, history_);
    const Bounds& bounds = run_.search().bounds;
    left_.fill(bounds.other_departures);
    left(ChoiceKind::spurious_wakeup) = bounds.spurious_wakeups;
    left(ChoiceKind::late_timer) = run_.settings().clock == Clock::late ? bounds.late_timers : 0;
  }

  Task& pick(const Candidates& from, Task* current) override {
    if (searching_ && tracker_.is_open()) close_step(false);
    while (searching_) {
      if (Task* task = idlers_.is_checking() ? check_idlers() : pass_node(from, current)) return *task;
    }
    // With no task ready, wants_spurious_wakeup() has promised one.
    return from.ready.empty() ? *from.may_wake_spuriously[0] : finisher_.pick(from, current);
  }

  bool wants_spurious_wakeup(const Candidates& from) override {
    return searching_ && std::ranges::any_of(from.may_wake_spuriously, [this](const Task* task) {
             return tracker_.will_wake_spuriously(*task);
           });
  }

  std::uint32_t choose(Task& /*task*/, ChoiceKind kind, std::uint32_t alternatives) override {
    if (!searching_ || !tracker_.is_open() || !traits_of(kind).is_searched) return 0;
    if (traits_of(kind).role == ChoiceRole::departure && left(kind) == 0) {
      run_.search().observations.bounded_kinds |= 1U << raw(kind);
      return 0;
    }
    tracker_.on_choice(kind);
    const std::uint32_t taken = pass_choice(alternatives);
    if (Choice{kind, taken}.is_departure()) --left(kind);
    return taken;
  }

  void on_spawn(Task* /*parent*/, Task& child) override {
    if (searching_ && raw(child.id) >= kMaxSearchedTasks) give_up(Gap::too_many_tasks);
    if (searching_) tracker_.on_spawn(child);
  }

  std::uint64_t observe(Task& /*task*/, std::uint64_t observed) override {
    if (searching_) give_up(Gap::outside);
    return observed;
  }

  void on_end() override {
    const Ending ending = run_.outcome().ending;
    if (searching_ && tracker_.is_open()) close_step(is_ended_by_task(ending), true);
    if (searching_ && is_cut_short(ending)) give_up(Gap::cut_short);
    // On a real machine, which of two readings is later depends on their order.
    if (searching_ && run_.may_compare_clock_readings() && run_.settings().clock != Clock::strict)
      give_up(Gap::clock_advanced);
    if (searching_) stop();
    if (suspected_ && verdict_of(ending) != Verdict::hang) run_.search().observations.add(*suspected_);
    const bool is_redundant =
        is_redundant_ || !wasted_.empty() || preemptions_ < run_.search().least_new_preemptions;
    if (is_redundant) ++run_.search().abandoned;
    run_.conclude(is_redundant, run_.search().observations.gaps != 0 || !path_.has_next_run());
    run_.search().in_use = false;
  }

 private:
  [[nodiscard]] Task& task_making(Move move) const { return *run_.tasks()[raw(move)]; }

  [[nodiscard]] Preference preference_for(Move move, const Task* current) const {
    if (move == Move::clock) return Preference::clock;
    const Task& task = task_making(move);
    if (may_end_process(task.pending.op)) return Preference::exit;
    if (!task.ready()) return Preference::spurious_wakeup;
    if (&task == current) return Preference::staying;
    return is_joining(task) ? Preference::join : Preference::step;
  }

  [[nodiscard]] Move usual_move(const MoveSet& awake, const Task* current) const {
    Move best = Move::none;
    Preference best_preference = Preference::none;
    awake.for_each([&](Move move) {
      const Preference preference = preference_for(move, current);
      if (preference <= best_preference) return;
      best = move;
      best_preference = preference;
    });
    return best;
  }

  /// The run was ended in the middle of a step, by the task that was making it.
  [[nodiscard]] bool is_ended_by_task(Ending ending) const {
    return run_.has_unfinished_tasks() && ending != Ending::deadlock && ending != Ending::leak;
  }

  void give_up(Gap gap) {
    run_.search().observations.add(gap);
    searching_ = false;
  }

  /// The path ends here.
  void stop() {
    if (!path_.is_fresh()) {
      give_up(Gap::diverged);
      return;
    }
    end_epoch(false);
    searching_ = false;
  }

  void abandon() {
    is_redundant_ = true;
    stop();
  }

  /// How many more departures of this kind the run may make.
  std::uint32_t& left(ChoiceKind kind) { return left_[raw(kind)]; }

  bool may_run_late() { return left(ChoiceKind::late_timer) != 0 && run_.outcome().has(trait::kUsedTimers); }

  void end_epoch(bool has_settled) {
    analysis_.end_stretch();
    analysis_.add_blocked_steps(has_settled);
    if (may_run_late()) analysis_.expand_epoch();
  }

  void begin_epoch() {
    history_.begin_epoch();
    path_.wake_all();
    loops_.interrupt();
    livelocks_.interrupt();
    idlers_.release(idlers_.moves());
  }

  void close_step(bool ends_run, bool is_last = false) {
    const Tracker::Closed closed = tracker_.close(ends_run);
    const Outcome& outcome = run_.outcome();
    if (outcome.has(trait::kWaitedOutside)) return give_up(Gap::outside);
    if (outcome.has(trait::kMutedSites)) return give_up(Gap::muted_sites);
    if (outcome.has(trait::kUnmodelledOrder)) return give_up(Gap::unmodelled);
    if (closed.gap) return give_up(*closed.gap);
    analysis_.add(closed.step);
    if (closed.ends_epoch) {
      end_epoch(true);
      begin_epoch();
      if (!is_last) plan_spurious_wakeups();
    } else if (closed.is_eventful || is_last) {
      loops_.interrupt();
      livelocks_.interrupt();
    } else if (ends_livelock(closed.step)) {
      analysis_.expand_shared_steps();
      finisher_.expect_spinners();
      abandon();
    } else if (closed.is_blocked) {
      loops_.interrupt();
    } else {
      look_for_idle_iteration(closed.step);
    }
  }

  /// Each cycle of a livelock takes preemptions, so a search under a bound needs no such check.
  bool ends_livelock(const Step& step) {
    return run_.search().reduction == Reduction::source_sets &&
           livelocks_.after_step(*run_.tasks()[raw(step.task)]) && path_.is_fresh();
  }

  void look_for_idle_iteration(const Step& step) {
    std::uint32_t& idle_steps = run_.search().branch_at(step.at.node).idle_steps;
    if (path_.is_new(step.at.node)) {
      const LoopFinder::Finding found = loops_.after_step(*run_.tasks()[raw(step.task)]);
      if (found.is_new) {
        path_.repeat_through(history_.at(loops_.stretch()).at.node);
        finisher_.expect_spinners();
        is_redundant_ = true;
        searching_ = false;
        return;
      }
      idle_steps = found.idle_steps;
    }
    if (idle_steps == 0) return;
    finisher_.expect_spinners();
    idlers_.add(idle_steps);
    loops_.interrupt();
    if (!is_visible(history_, {history_.end() - idle_steps, history_.end()})) suspected_ = Gap::hidden_loop;
  }

  /// Follows the path, or extends it by `usual`. Gives Move::none if the search has ended.
  Move pass(std::uint64_t fingerprint, Move usual, const MoveSet& wanted) {
    if (!path_.is_fresh()) {
      const Move move = path_.follow(fingerprint);
      if (move == Move::none) give_up(Gap::diverged);
      return move;
    }
    if (path_.is_full() || run_.steps() + 1 >= run_.settings().unmerged_steps) {
      give_up(Gap::too_long);
      return Move::none;
    }
    path_.extend(fingerprint, usual, wanted);
    return usual;
  }

  std::uint32_t pass_choice(std::uint32_t alternatives) {
    if (alternatives > raw(Move::none)) give_up(Gap::unmodelled);
    if (!searching_) return 0;
    MoveSet all;
    for (std::uint32_t index = 0; index < alternatives; ++index) all.add(static_cast<Move>(index));
    const Move move = pass(alternatives, Move{}, all);
    return move != Move::none ? raw(move) : 0;
  }

  /// Whether a wait ends spuriously is chosen when it begins, and again in each later epoch. When exactly it
  /// then ends is a matter of order, like any step.
  void plan_spurious_wakeup(const Task& task) {
    if (left(ChoiceKind::spurious_wakeup) == 0 || pass_choice(2) == 0) return;
    --left(ChoiceKind::spurious_wakeup);
    tracker_.plan_spurious_wakeup(task);
  }

  void plan_spurious_wakeups() {
    for (const Task* task : run_.tasks()) {
      if (task == nullptr || task->spurious_index == Task::kNowhere || tracker_.will_wake_spuriously(*task))
        continue;
      plan_spurious_wakeup(*task);
    }
  }

  [[nodiscard]] MoveSet enabled_steps(const Candidates& from) const {
    MoveSet enabled;
    for (const Task* task : from.ready) enabled.add(move_of(task->id));
    for (const Task* task : from.may_wake_spuriously) {
      if (tracker_.will_wake_spuriously(*task)) enabled.add(move_of(task->id));
    }
    // Under a bound, an idle iteration may have been the free switch that the rest of a schedule needs.
    const MoveSet resumable = run_.search().reduction != Reduction::source_sets ? idlers_.stale() : MoveSet();
    return enabled - (idlers_.moves() - resumable) - wasted_;
  }

  [[nodiscard]] std::uint64_t fingerprint_of(const MoveSet& enabled) const {
    const Step& last = history_.at(history_.end() - 1);
    std::uint64_t hash = fold(enabled.fold_into(raw(history_.first_unseen())), raw(last.object));
    if (const Task* task = run_.tasks()[raw(last.task)]) {
      hash = fold(fold(hash, raw(task->pending.op)), reinterpret_cast<std::uintptr_t>(task->pending.code));
    }
    return hash;
  }

  /// Without reduction every move is wanted, unless there is a private one that costs nothing to make first.
  Move enumerate(const ChoicePoint& at, Move usual, bool must_stay, MoveSet& wanted) {
    Move first = must_stay && is_private(task_making(usual)) ? usual : Move::none;
    if (run_.search().bounds.preemptions == kUnbounded) {
      at.enabled.for_each([&](Move move) {
        if (first == Move::none && move != Move::clock && is_private(task_making(move))) first = move;
      });
    }
    if (first != Move::none && run_.settings().clock != Clock::late) return first;
    if (at.may_switch) wanted = at.enabled;
    if (!at.may_switch && !(at.enabled - MoveSet(usual)).empty()) run_.search().observations.met_bound = true;
    return usual;
  }

  /// Returns null if no task has been chosen yet.
  Task* pass_node(const Candidates& from, Task* current) {
    const Reduction reduction = run_.search().reduction;
    ChoicePoint at{.node = path_.depth(), .enabled = enabled_steps(from), .asleep = path_.asleep()};
    if (at.enabled.empty()) {
      handle_all_idle();
      return nullptr;
    }
    MoveSet wanted;
    if (left(ChoiceKind::late_timer) != 0 && run_.next_deadline() != kNever && !run_.is_closing())
      wanted.add(Move::clock);
    at.enabled |= wanted;
    at.first_unseen = history_.first_unseen();

    // Whether a join blocks depends on the order of steps that do not conflict, so a switch there is free.
    const bool must_stay = current != nullptr && !current->yielding && at.enabled.has(move_of(current->id)) &&
                           history_.end() != history_.epoch() &&
                           !(reduction == Reduction::bounded && is_joining(*current));
    at.may_switch = !must_stay || preemptions_ < run_.search().bounds.preemptions;
    if (!must_stay) analysis_.end_stretch();

    Move move = Move::none;
    if (path_.is_fresh()) {
      const bool is_free = !must_stay || run_.search().bounds.preemptions == kUnbounded;
      move = is_free ? usual_move(at.enabled - at.asleep, current) : move_of(current->id);
      if (move == Move::none) {
        abandon();
        return nullptr;
      }
      if (reduction == Reduction::none) move = enumerate(at, move, must_stay, wanted);
    }
    move = pass(fingerprint_of(at.enabled), move, wanted);
    if (move == Move::none) return nullptr;
    if (may_run_late()) expand(run_.search(), at);
    if (move == Move::clock) {
      run_late();
      return nullptr;
    }
    // A stretch that the clock may interrupt cannot be moved as a whole.
    if (reduction == Reduction::source_sets ||
        (reduction == Reduction::bounded && run_.settings().clock != Clock::late)) {
      path_.sleep_on_siblings();
    }
    Task& task = task_making(move);
    if (must_stay && &task != current) {
      ++preemptions_;
      analysis_.end_stretch();
    }
    open_step(task, at, must_stay && &task == current);
    return &task;
  }

  void open_step(Task& task, const ChoicePoint& at, bool continues) {
    // The wakeup that was to be spurious has found a reason, so another branch has this task's future.
    if (task.pending.op == Op::wake_up && task.ready() && tracker_.will_wake_spuriously(task)) {
      wasted_.add(move_of(task.id));
    }
    idlers_.release(MoveSet(move_of(task.id)));
    tracker_.open(task, at, continues);
    if (path_.is_new(at.node) && loops_.wants_to_see(task)) run_.show_loop_finder(task);
    if (task.pending.op == Op::wait) plan_spurious_wakeup(task);
  }

  void run_late() {
    end_epoch(false);
    --left(ChoiceKind::late_timer);
    const Nanoseconds delay = run_.next_deadline() - run_.now();
    const bool overshoots = pass_choice(2) == 1 && delay < Nanoseconds::max() - kOvershoot;
    run_.move_clock(run_.deadline_after(overshoots ? delay + kOvershoot : delay), ClockMove::late);
    begin_epoch();
  }

  /// The tasks that are ready have all been set aside.
  void handle_all_idle() {
    if (!wasted_.empty() || !idlers_.stale().empty()) {
      abandon();
    } else {
      idlers_.start_check();
    }
  }

  Task* check_idlers() {
    if (Task* task = idlers_.continue_check()) return task;
    if (const std::optional<Gap> gap = idlers_.gap()) {
      give_up(*gap);
    } else if (run_.settings().clock == Clock::strict || run_.is_closing() ||
               run_.next_deadline() == kNever) {
      suspected_ = Gap::hidden_loop;  // Unless the scheduler finds that they spin for ever.
      stop();
    } else {
      end_epoch(false);
      run_.move_clock(run_.next_deadline(), ClockMove::late);
      begin_epoch();
      plan_spurious_wakeups();
    }
    return nullptr;
  }

  SearchedRun& run_;
  Path& path_;
  History& history_;
  Tracker& tracker_;
  LoopFinder& loops_;
  Idlers& idlers_;
  LivelockFinder& livelocks_;
  Analysis analysis_{run_, history_, path_, tracker_};
  std::array<std::uint32_t, kChoiceKinds> left_{};
  std::uint32_t preemptions_ = 0;
  bool searching_ = true;
  bool is_redundant_ = false;
  /// Tasks that were to wake spuriously, but were notified first. Another branch covers what they do next.
  MoveSet wasted_;
  /// A gap that holds unless the run ends as a hang.
  std::optional<Gap> suspected_;
  Finisher finisher_;
};

}  // namespace
}  // namespace reweave::engine::exhaustive

namespace reweave::engine {

Picker& make_exhaustive(exhaustive::SearchedRun& run, exhaustive::Cache& cache) {
  return make_for_run<exhaustive::Exhaustive>(run, cache);
}

}  // namespace reweave::engine
