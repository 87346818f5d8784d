// Selectively uniform random walk (Zhao, Wolff, Mathur and Roychoudhury, ASPLOS 2025): every order of the
// accesses to one chosen object is equally likely, given how many each task has left. One task is intended to
// make the next access, and any other that reaches the object is held. Departures: partial order sampling
// decides the rest; an object may be known by the code that uses it; and a hold ends after a
// while, in case the running task polls.
#include <algorithm>

#include "engine/base/containers.h"
#include "engine/protocol/guidance.h"
#include "engine/strategy/place.h"
#include "engine/strategy/pos.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

constexpr std::uint64_t kLongestHold = 1024;

/// Accesses that are still to come.
struct Weight {
  std::uint64_t own = 0;
  std::uint64_t unborn = 0;  ///< Of descendants that have not been spawned.
};

class Surw final : public Pos {
 public:
  Surw(RunView& run, const Plan& plan, std::span<const std::uint64_t> words, std::uint64_t seed)
      : Pos(run, plan, seed) {
    object_ = words[walk::kObject];
    mask_ = words[walk::kAddressMask];
    sites_ = words.subspan(walk::kHeaderWords, words[walk::kSiteCount]);
    for (words = words.subspan(walk::kHeaderWords + sites_.size()); !words.empty();
         words = words.subspan(walk::kTaskWords)) {
      profile_[words[0]] = {words[1], words[2]};
    }
  }

  void on_spawn(Task* parent, Task& child) override {
    Pos::on_spawn(parent, child);
    const Weight* known = profile_.find(raw(child.name));
    weights_.add(known != nullptr ? *known : Weight{});
    is_at_object_.add(false);
    const std::uint64_t taken = total(child);
    if (taken == 0) return;
    contenders_.push(&child);
    if (parent == nullptr || (intended_ == parent && random_.below(total(*parent)) < taken))
      intended_ = &child;
    if (parent != nullptr) weights_[*parent].unborn -= std::min(taken, weights_[*parent].unborn);
  }

  Task& pick(const Candidates& from, Task* current) override {
    draw_for_last(from);
    if (Task* last = from.running) last->finished ? retire(*last) : arrive(*last);
    if (Task* sleeper = depart(from)) [[unlikely]]
      return *sleeper;
    if (intended_ == nullptr || total(*intended_) == 0) intended_ = draw(contenders_, false);

    Task* best = nullptr;
    for (Task* task : shortlist(from, run_)) {
      if ((!is_at_object_[*task] || task == intended_) &&
          (best == nullptr || priorities_[*task] > priorities_[*best]))
        best = task;
    }
    if (best == nullptr || ++waited_ > kLongestHold) {
      waited_ = 0;
      if (Task* held = draw(shortlist(from, run_), true)) best = held;
    }
    if (best == nullptr) best = &highest_priority(from, current);
    if (is_at_object_[*best]) {
      weights_[*best].own -= std::min<std::uint64_t>(1, weights_[*best].own);
      intended_ = nullptr;
      waited_ = 0;
    }
    return redraw_conflicting(from, *best);
  }

 private:
  [[nodiscard]] std::uint64_t total(const Task& task) const {
    return weights_[task].own + weights_[task].unborn;
  }

  /// The task has announced its next operation.
  void arrive(Task& task) {
    is_at_object_[task] = is_access(task);
    if (!is_at_object_[task] || weights_[task].own != 0) return;
    weights_[task].own = 1;
    if (std::ranges::find(contenders_, &task) == contenders_.end()) contenders_.push(&task);
  }

  void retire(Task& task) {
    if (intended_ == &task) intended_ = nullptr;
    if (Task** found = std::ranges::find(contenders_, &task); found != contenders_.end()) {
      *found = contenders_.back();
      contenders_.pop();
    }
  }

  [[nodiscard]] bool is_access(const Task& task) const {
    const Operation& operation = task.pending;
    if (operation.object == nullptr || !contends(operation.op)) return false;
    if (object_ != 0)
      return walk::object_key(operation.object->kind, operation.object->address, mask_) == object_;
    const std::uint64_t key = walk::site_key(operation.op, traced_code(task));
    return std::ranges::find(sites_, key) != sites_.end();
  }

  /// One of `tasks`, with odds in proportion to the accesses that it has left. Null if none has any.
  Task* draw(std::span<Task* const> tasks, bool only_held) {
    Task* drawn = nullptr;
    std::uint64_t sum = 0;
    for (Task* task : tasks.first(std::min<std::size_t>(tasks.size(), kMostShortlisted))) {
      const std::uint64_t weight = only_held && !is_at_object_[*task] ? 0 : total(*task);
      sum += weight;
      if (weight != 0 && random_.below(sum) < weight) drawn = task;
    }
    return drawn;
  }

  std::uint64_t object_ = 0;
  std::uint64_t mask_ = 0;
  std::span<const std::uint64_t> sites_;
  Map<Weight> profile_;  ///< By TaskName.
  PerTask<Weight> weights_;
  PerTask<bool> is_at_object_;  ///< Whether its pending operation is an access to the object.
  Vector<Task*> contenders_;    ///< The live tasks that have had a weight.
  Task* intended_ = nullptr;
  std::uint64_t waited_ = 0;
};

}  // namespace

Picker& make_surw(RunView& run, const Plan& plan, std::span<const std::uint64_t> data, std::uint64_t seed) {
  return make_for_run<Surw>(run, plan, data, seed);
}

}  // namespace reweave::engine
