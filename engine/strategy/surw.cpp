// Selectively uniform random walk (Zhao, Wolff, Mathur and Roychoudhury, ASPLOS 2025): every order of the
// accesses to one chosen object is equally likely, given how many each task has left. One task is intended to
// make the next access, and any other that reaches the object is held. Departures: partial order sampling
// decides the rest; an object whose address varies is known by the code that uses it; and a hold ends after a
// while, in case the running task polls.
#include <algorithm>

#include "engine/base/containers.h"
#include "engine/core/state.h"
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

Weight& weight_of(const Task& task) { return *static_cast<Weight*>(task.history); }
std::uint64_t total(const Task& task) { return weight_of(task).own + weight_of(task).unborn; }

class Surw final : public Pos {
 public:
  Surw(const Plan& plan, std::uint64_t seed) : Pos(plan, seed) {
    std::span<const std::uint64_t> words = lane().plan_data.view(plan.data);
    address_ = words[walk::kAddress];
    sites_ = words.subspan(walk::kHeaderWords, words[walk::kSiteCount]);
    for (words = words.subspan(walk::kHeaderWords + sites_.size()); !words.empty();
         words = words.subspan(walk::kTaskWords)) {
      profile_[words[0]] = &make_for_run<Weight>(Weight{words[1], words[2]});
    }
  }

  void on_spawn(Task* parent, Task& child) override {
    Pos::on_spawn(parent, child);
    Weight** known = profile_.find(raw(child.name));
    child.history = known != nullptr ? *known : &make_for_run<Weight>();
    const std::uint64_t taken = total(child);
    if (taken == 0) return;
    contenders_.push(&child);
    if (parent == nullptr || (intended_ == parent && random_.below(total(*parent)) < taken))
      intended_ = &child;
    if (parent != nullptr) weight_of(*parent).unborn -= std::min(taken, weight_of(*parent).unborn);
  }

  Task& pick(Task* running) override {
    draw_for_last();
    if (Task* last = bubble().running) last->finished ? retire(*last) : arrive(*last);
    if (Task* sleeper = departure()) [[unlikely]]
      return *sleeper;
    if (intended_ == nullptr || total(*intended_) == 0) intended_ = draw(contenders_, false);

    Task* best = nullptr;
    for (Task* task : candidates()) {
      if ((task->turns == 0 || task == intended_) && (best == nullptr || task->rank > best->rank))
        best = task;
    }
    if (best == nullptr || ++waited_ > kLongestHold) {
      waited_ = 0;
      if (Task* held = draw(candidates(), true)) best = held;
    }
    if (best == nullptr) best = &highest_ranked(running);
    if (best->turns != 0) {
      weight_of(*best).own -= std::min<std::uint64_t>(1, weight_of(*best).own);
      intended_ = nullptr;
      waited_ = 0;
    }
    return take(*best);
  }

 private:
  /// Task::turns is 1 while the task is about to access the object.
  void arrive(Task& task) {
    task.turns = is_access(task.pending) ? 1 : 0;
    if (task.turns == 0 || weight_of(task).own != 0) return;
    weight_of(task).own = 1;
    if (std::ranges::find(contenders_, &task) == contenders_.end()) contenders_.push(&task);
  }

  void retire(Task& task) {
    if (intended_ == &task) intended_ = nullptr;
    if (Task** found = std::ranges::find(contenders_, &task); found != contenders_.end()) {
      *found = contenders_.back();
      contenders_.pop();
    }
  }

  [[nodiscard]] bool is_access(const Operation& operation) const {
    if (operation.object == nullptr || !contends(operation.op)) return false;
    if (address_ != 0) return operation.object->address == address_;
    const std::uint64_t key = walk::site_key(operation.op, traced_code(operation));
    return std::ranges::find(sites_, key) != sites_.end();
  }

  /// By weight. Null if there is none.
  Task* draw(std::span<Task* const> tasks, bool only_held) {
    Task* drawn = nullptr;
    std::uint64_t sum = 0;
    for (Task* task : tasks.first(std::min<std::size_t>(tasks.size(), kMaxCandidates))) {
      const std::uint64_t weight = only_held && task->turns == 0 ? 0 : total(*task);
      sum += weight;
      if (weight != 0 && random_.below(sum) < weight) drawn = task;
    }
    return drawn;
  }

  std::uint64_t address_ = 0;
  std::span<const std::uint64_t> sites_;
  Map<Weight*> profile_;
  Vector<Task*> contenders_;  ///< The live tasks that have had a weight.
  Task* intended_ = nullptr;
  std::uint64_t waited_ = 0;
};

}  // namespace

Picker& make_surw(const Plan& plan, std::uint64_t seed) { return make_for_run<Surw>(plan, seed); }

}  // namespace reweave::engine
