// Steers by ordering constraints between places in the code, and lets partial order sampling decide the rest.
// It follows the idea of RFF (Wolff, Shi, Duck, Mathur and Roychoudhury, ASPLOS 2024), that a hundred tasks
// at one place are one kind of event. Departures: a constraint holds tasks back rather than naming a write to
// read from, it stays in force for the whole run, and a task that is overtaken stays behind, as in the active
// testing of RaceFuzzer (Sen, PLDI 2008). replay/search/candidate_delays.h says where the constraints come
// from.
#include <algorithm>
#include <array>
#include <bit>

#include "engine/protocol/guidance.h"
#include "engine/strategy/place.h"
#include "engine/strategy/pos.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

// Each task has a level. Of the ready tasks, one with the lowest level runs, and priorities break ties.
constexpr std::uint64_t kOvertaking = 0;  ///< The task that it was held for has just passed.
constexpr std::uint64_t kFree = 1;
constexpr std::uint64_t kScattered = 2;  ///< The first of kScatteredLevels.
constexpr std::uint64_t kScatteredLevels = 256;
constexpr std::uint64_t kAwaited = kScattered + kScatteredLevels;  ///< At a place that a held task waits for.
constexpr std::uint64_t kHeld = kAwaited + 1;                      ///< Plus the index of the delay.
/// It has just let a held task go, and stays behind.
constexpr std::uint64_t kOvertaken = kHeld + kMaxDelays;

constexpr std::uint64_t kShortestWait = 16;

/// Delays can keep tasks that back off from each other in step for ever, which no real scheduler would. So a
/// long run goes unguided for a sixteenth of its length each time that this doubles.
bool is_unguided(std::uint64_t steps) {
  constexpr std::uint64_t kFirstBreak = 1 << 13;
  return steps >= kFirstBreak && steps - std::bit_floor(steps) < std::bit_floor(steps) / 16;
}

class Guided final : public Pos {
 public:
  Guided(RunView& run, const Plan& plan, std::span<const std::uint64_t> words, std::uint64_t seed)
      : Pos(run, plan, seed),
        salt_(random_.next()),
        scatter_(plan.parameter),
        by_task_(random_.once_in_power_of_two(1)),
        overtaking_bits_(static_cast<std::uint32_t>(random_.below(4) * random_.below(2))),
        longest_wait_(256U << (2 * random_.below(4))) {
    for (std::size_t at = 0; at < words.size(); at += Delay::kWords) {
      delays_[delay_count_++] = Delay::from(words.subspan(at));
    }
  }

  void on_spawn(Task* parent, Task& child) override {
    Pos::on_spawn(parent, child);
    if (overtaken_ == &child) overtaken_ = nullptr;
    levels_.add(kFree);
    previous_places_.add(Place::none);
    arrive(child);
  }

  Task& pick(const Candidates& from, Task* current) override {
    candidates_ = &from;
    if (!by_task_) draw_for_last(from);
    if (from.running != nullptr) arrive(*from.running);
    if (Task* sleeper = depart(from)) [[unlikely]]
      return *sleeper;
    if (from.ready.size() == 1) return *from.ready[0];
    if (is_unguided(run_.steps())) [[unlikely]]
      return any_ready(from);
    Task& task = lowest_level(from, current);
    if (levels_[task] >= kAwaited) let_overtake(from, task);
    return by_task_ ? task : redraw_conflicting(from, task);
  }

 private:
  /// Sets the level for the operation that `task` has just announced.
  void arrive(Task& task) {
    const Place place = place_of(task);
    levels_[task] = &task == overtaken_ ? kOvertaken : level_at(task, place);
    if (!is_minor(task.pending.op)) previous_places_[task] = place;
  }

  std::uint64_t level_at(const Task& task, Place place) {
    std::uint64_t level = kFree;
    for (std::size_t index = 0; index < delay_count_; ++index) {
      const Delay& delay = delays_[index];
      const bool is_paired = delay.place == delay.until && is_holding(index);
      if (delay.place == place && !is_paired && is_in_share(delay, task)) {
        level = kHeld + index;
      } else if (delay.until == place) {
        level = std::max(level, kAwaited);
      }
    }
    if (level != kFree || scatter_ == 0) return level;
    const std::uint64_t hash = fold(fold(salt_, raw(place)), salt_);
    return hash % (1U << (scatter_ - 1)) == 0 ? kScattered + (hash >> 32) % kScatteredLevels : kFree;
  }

  /// Whether a task other than the running one is held by this delay.
  [[nodiscard]] bool is_holding(std::size_t index) const {
    if (candidates_ == nullptr) return false;
    return std::ranges::any_of(shortlist(*candidates_, run_), [&](const Task* task) {
      return levels_[*task] == kHeld + index && task != candidates_->running;
    });
  }

  bool is_in_share(const Delay& delay, const Task& task) {
    const auto half = [&](std::uint64_t key) { return fold(fold(salt_, key), raw(delay.place)) >> 63 == 0; };
    switch (delay.share) {
      case Delay::Share::all:
        return true;
      case Delay::Share::by_previous_place:
        return half(raw(previous_places_[task]));
      case Delay::Share::by_task:
        return half(raw(task.name));
      case Delay::Share::by_arrival:
        return random_.once_in_power_of_two(1);
    }
    return true;
  }

  /// A task that polls would keep the held ones waiting for ever, so each wait that runs out shortens the
  /// next.
  Task& lowest_level(const Candidates& from, Task* current) {
    Task* best = current != nullptr ? current : from.ready[0];
    std::uint64_t highest = 0;
    for (Task* task : shortlist(from, run_)) {
      highest = std::max(highest, levels_[*task]);
      if (levels_[*task] < levels_[*best] ||
          (levels_[*task] == levels_[*best] && priorities_[*task] > priorities_[*best]))
        best = task;
    }
    waited_ = by_task_ || highest > levels_[*best] ? waited_ + 1 : 0;
    if (waited_ <= longest_wait_) [[likely]]
      return *best;
    waited_ = 0;
    longest_wait_ = std::max(longest_wait_ / 2, kShortestWait);
    overtaken_ = nullptr;
    for (Task* task : shortlist(from, run_)) {
      levels_[*task] = kFree;
      priorities_[*task] = random_.next();
    }
    return any_ready(from);
  }

  /// If a task is held until `passer` has done what it is about to do, that one goes next.
  void let_overtake(const Candidates& from, Task& passer) {
    const Place place = place_of(passer);
    Task* first = nullptr;
    for (Task* task : shortlist(from, run_)) {
      const std::uint64_t index = levels_[*task] - kHeld;
      if (task == &passer || index >= delay_count_ || delays_[index].until != place) continue;
      if (task->pending.object != passer.pending.object) continue;
      if (first == nullptr || priorities_[*task] > priorities_[*first]) first = task;
    }
    if (first == nullptr || !random_.once_in_power_of_two(overtaking_bits_)) return;
    levels_[*first] = kOvertaking;
    overtaken_ = &passer;
  }

  const Candidates* candidates_ = nullptr;  ///< Those of the last pick, which a spawn needs too.
  PerTask<std::uint64_t> levels_;
  PerTask<Place> previous_places_;
  std::uint64_t salt_;
  std::uint32_t scatter_;  ///< If not 0, tasks are also held at one in 2^(this - 1) of all other places.
  /// Tasks keep their first priority, as under pct, so that some have not yet begun when a delay takes
  /// effect.
  bool by_task_;
  /// One chance to overtake in 2^this is taken, since the first may not be the one that matters.
  std::uint32_t overtaking_bits_;
  std::uint64_t longest_wait_;  ///< In steps.
  std::uint64_t waited_ = 0;
  std::array<Delay, kMaxDelays> delays_{};
  std::size_t delay_count_ = 0;
  Task* overtaken_ = nullptr;
};

}  // namespace

Picker& make_guided(RunView& run, const Plan& plan, std::span<const std::uint64_t> data, std::uint64_t seed) {
  return make_for_run<Guided>(run, plan, data, seed);
}

}  // namespace reweave::engine
