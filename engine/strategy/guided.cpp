// Steers by ordering constraints between places in the code, and lets partial order sampling decide the rest.
// It follows the idea of RFF (Wolff, Shi, Duck, Mathur and Roychoudhury, ASPLOS 2024), that a hundred tasks
// at one place are one kind of event. Departures: a constraint holds tasks back rather than naming a write to
// read from, it stays in force for the whole run, and a task that is overtaken stays behind, as in the active
// testing of RaceFuzzer (Sen, PLDI 2008). replay/search/candidate_delays.h says where the constraints come
// from.
#include <algorithm>
#include <array>
#include <bit>

#include "engine/core/state.h"
#include "engine/protocol/guidance.h"
#include "engine/strategy/place.h"
#include "engine/strategy/pos.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

// Task::turns holds a task's level. Of the ready tasks, one with the lowest runs.
constexpr std::uint64_t kOvertaking = 0;
constexpr std::uint64_t kFree = 1;
constexpr std::uint64_t kScattered = 2;  ///< The first of kScatteredLevels.
constexpr std::uint64_t kScatteredLevels = 256;
constexpr std::uint64_t kAwaited = kScattered + kScatteredLevels;
constexpr std::uint64_t kHeld = kAwaited + 1;  ///< Plus the index of the hold.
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
  Guided(const Plan& plan, std::uint64_t seed)
      : Pos(plan, seed),
        salt_(random_.next()),
        scatter_(plan.parameter),
        by_task_(random_.once_in_power_of_two(1)),
        overtaking_bits_(static_cast<std::uint32_t>(random_.below(4) * random_.below(2))),
        longest_wait_(256U << (2 * random_.below(4))) {
    const std::span<const std::uint64_t> words = lane().plan_data.view(plan.data);
    for (std::size_t at = 0; at < words.size(); at += Delay::kWords) {
      holds_[hold_count_++] = Delay::from(words.subspan(at));
    }
  }

  void on_spawn(Task* parent, Task& child) override {
    Pos::on_spawn(parent, child);
    if (overtaken_ == &child) overtaken_ = nullptr;
    arrive(child);
  }

  Task& pick(Task* running) override {
    if (!by_task_) draw_for_last();
    if (bubble().running != nullptr) arrive(*bubble().running);
    if (Task* sleeper = departure()) [[unlikely]]
      return *sleeper;
    if (bubble().ready.size() == 1) return *bubble().ready[0];
    if (is_unguided(lane().outcome.steps)) [[unlikely]]
      return any_ready();
    Task& task = foremost(running);
    if (task.turns >= kAwaited) let_overtake(task);
    return by_task_ ? task : take(task);
  }

 private:
  /// Sets the level for the operation that `task` has just announced. Task::history is its previous place.
  void arrive(Task& task) {
    const Place place = place_of(task);
    task.turns = &task == overtaken_ ? kOvertaken : level_at(task, place);
    if (!is_minor(task.pending.op)) task.history = reinterpret_cast<void*>(raw(place));
  }

  std::uint64_t level_at(const Task& task, Place place) {
    std::uint64_t level = kFree;
    for (std::size_t index = 0; index < hold_count_; ++index) {
      const Delay& hold = holds_[index];
      const bool is_paired = hold.place == hold.until && is_holding(index);
      if (hold.place == place && !is_paired && is_in_share(hold, task)) {
        level = kHeld + index;
      } else if (hold.until == place) {
        level = std::max(level, kAwaited);
      }
    }
    if (level != kFree || scatter_ == 0) return level;
    const std::uint64_t hash = fold(fold(salt_, raw(place)), salt_);
    return hash % (1U << (scatter_ - 1)) == 0 ? kScattered + (hash >> 32) % kScatteredLevels : kFree;
  }

  [[nodiscard]] static bool is_holding(std::size_t index) {
    return std::ranges::any_of(candidates(), [index](const Task* task) {
      return task->turns == kHeld + index && task != bubble().running;
    });
  }

  bool is_in_share(const Delay& hold, const Task& task) {
    const auto half = [&](std::uint64_t key) { return fold(fold(salt_, key), raw(hold.place)) >> 63 == 0; };
    switch (hold.share) {
      case Delay::Share::all:
        return true;
      case Delay::Share::by_previous_place:
        return half(reinterpret_cast<std::uint64_t>(task.history));
      case Delay::Share::by_task:
        return half(raw(task.name));
      case Delay::Share::by_arrival:
        return random_.once_in_power_of_two(1);
    }
    return true;
  }

  /// A task that polls would keep the held ones waiting for ever, so each wait that runs out shortens the
  /// next.
  Task& foremost(Task* running) {
    Task* best = running != nullptr ? running : bubble().ready[0];
    std::uint64_t highest = 0;
    for (Task* task : candidates()) {
      highest = std::max(highest, task->turns);
      if (task->turns < best->turns || (task->turns == best->turns && task->rank > best->rank)) best = task;
    }
    waited_ = by_task_ || highest > best->turns ? waited_ + 1 : 0;
    if (waited_ <= longest_wait_) [[likely]]
      return *best;
    waited_ = 0;
    longest_wait_ = std::max(longest_wait_ / 2, kShortestWait);
    overtaken_ = nullptr;
    for (Task* task : candidates()) {
      task->turns = kFree;
      task->rank = random_.next();
    }
    return any_ready();
  }

  /// If a task is held until `passer` has done what it is about to do, that one goes next.
  void let_overtake(Task& passer) {
    const Place place = place_of(passer);
    Task* first = nullptr;
    for (Task* task : candidates()) {
      const std::uint64_t index = task->turns - kHeld;
      if (task == &passer || index >= hold_count_ || holds_[index].until != place) continue;
      if (task->pending.object != passer.pending.object) continue;
      if (first == nullptr || task->rank > first->rank) first = task;
    }
    if (first == nullptr || !random_.once_in_power_of_two(overtaking_bits_)) return;
    first->turns = kOvertaking;
    overtaken_ = &passer;
  }

  std::uint64_t salt_;
  std::uint32_t scatter_;
  /// Tasks keep their first rank, as under pct, so that some have not yet begun when a hold takes effect.
  bool by_task_;
  /// One chance to overtake in 2^this is taken, since the first may not be the one that matters.
  std::uint32_t overtaking_bits_;
  std::uint64_t longest_wait_;  ///< In steps.
  std::uint64_t waited_ = 0;
  std::array<Delay, kMaxDelays> holds_{};
  std::size_t hold_count_ = 0;
  Task* overtaken_ = nullptr;
};

}  // namespace

Picker& make_guided(const Plan& plan, std::uint64_t seed) { return make_for_run<Guided>(plan, seed); }

}  // namespace reweave::engine
