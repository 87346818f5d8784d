// Watches a run for what the search can learn from it: which operation followed which on each object, and in
// which orders locks were nested (the lock graph of Havelund's GoodLock, SPIN 2000, without its gate locks: a
// false alarm costs only a run). Each pair is reported once.
#include <algorithm>
#include <array>

#include "engine/base/containers.h"
#include "engine/protocol/guidance.h"
#include "engine/strategy/place.h"
#include "engine/strategy/strategies.h"

namespace reweave::engine {
namespace {

constexpr std::uint32_t kMostNested = 4;
constexpr std::uint32_t kMostEdgesPerLock = 8;
/// Bounds the work that one run spends looking for cycles.
constexpr std::uint32_t kMostVisits = 1 << 14;
constexpr std::uint32_t kLongestCycle = 128;
constexpr std::uint32_t kMostAncestors = 4;

struct Use {
  Place place = Place::none;
  TaskId task{};
  std::uint64_t step = 0;
};

struct ObjectUses;

/// While holding one lock, a task asked for `inner` at `place`.
struct Edge {
  ObjectUses* inner;
  Place place;
  Edge* next;
};

struct ObjectUses {
  Use write;
  std::array<Use, 2> reads;  ///< Since the write, by different tasks.
  Edge* edges = nullptr;
  std::uint32_t edge_count = 0;
  std::uint32_t visited = 0;
};

struct SurveyedTask {
  TaskId parent = TaskId::none;
  TaskId joiner = TaskId::none;
  std::uint64_t birth = 0;
  Use waker;  ///< The notify or the like that ended its last wait.
  std::uint32_t nested = 0;
  std::array<ObjectUses*, kMostNested> held{};
};

class Survey final : public PickerWrapper {
 public:
  Survey(const RunView& run, Picker& inner, const SurveyOutput& output)
      : PickerWrapper(inner), run_(run), output_(output) {}

  Task& pick(const Candidates& from, Task* current) override {
    Task& task = inner_.pick(from, current);
    if (task.pending.object != nullptr) note(task, *task.pending.object);
    return task;
  }

  void on_spawn(Task* parent, Task& child) override {
    tasks_.push({.parent = parent != nullptr ? parent->id : TaskId::none, .birth = run_.steps()});
    inner_.on_spawn(parent, child);
  }

 private:
  void report(Place first, Place second, Pair::Kind kind) {
    const std::uint64_t hash = fold(fold(raw(first), raw(kind) + output_.salt), raw(second));
    std::uint64_t& word = output_.seen[(hash >> 6) % output_.seen.size()];
    const std::uint64_t bit = std::uint64_t{1} << (hash % 64);
    if ((word & bit) == 0 && output_.pairs.push({first, second, kind, output_.plan_index})) word |= bit;
  }

  /// Whether `use` must come before whatever `task` does now. Only spawns, joins and the last wakeup count.
  [[nodiscard]] bool is_ordered_before(const Use& use, TaskId task) const {
    if (use.place == Place::none || use.task == task || tasks_[raw(use.task)].joiner == task) return true;
    if (const Use& waker = tasks_[raw(task)].waker; waker.task == use.task && use.step <= waker.step)
      return true;
    for (std::uint32_t level = 0; level < kMostAncestors && task != TaskId::none; ++level) {
      const SurveyedTask& state = tasks_[raw(task)];
      if (state.parent == use.task) return use.step <= state.birth;
      task = state.parent;
    }
    return false;
  }

  void note(const Task& task, const Object& object) {
    ObjectUses*& known = objects_[raw(object.id)];
    const Op op = task.pending.op;
    SurveyedTask& state = tasks_[raw(task.id)];
    if (op == Op::join) tasks_[object.address].joiner = task.id;
    if (op == Op::wake_up && task.woken == Woken::by_task && known != nullptr) {
      state.waker = known->write;
    }
    if (ends_hold(op)) {
      const auto held = std::span(state.held).first(state.nested);
      state.nested -= static_cast<std::uint32_t>(std::ranges::remove(held, known).size());
    }
    if (!contends(op)) return;
    if (known == nullptr) known = &make_for_run<ObjectUses>();
    ObjectUses& uses = *known;
    const Use use{place_of(task), task.id, run_.steps() + 1};
    note_order(uses, use, access_of(op));
    if (op != Op::lock && op != Op::read_lock) return;
    for (ObjectUses* outer : std::span(state.held).first(state.nested)) note_nesting(*outer, uses, use.place);
    if (state.nested < kMostNested) state.held[state.nested++] = &uses;
  }

  void note_order(ObjectUses& uses, const Use& use, Access access) {
    const auto follows = [&](const Use& earlier) {
      if (!is_ordered_before(earlier, use.task)) report(earlier.place, use.place, Pair::Kind::follows);
    };
    follows(uses.write);
    if (access == Access::read) {
      if (uses.reads[0].task != use.task) uses.reads[1] = uses.reads[0];
      uses.reads[0] = use;
      return;
    }
    std::ranges::for_each(uses.reads, follows);
    uses.write = use;
    uses.reads = {};
  }

  void note_nesting(ObjectUses& outer, ObjectUses& inner, Place place) {
    if (&outer == &inner || outer.edge_count == kMostEdgesPerLock) return;
    for (const Edge* edge = outer.edges; edge != nullptr; edge = edge->next) {
      if (edge->inner == &inner && edge->place == place) return;
    }
    outer.edges = &make_for_run<Edge>(Edge{&inner, place, outer.edges});
    ++outer.edge_count;
    ++search_;
    report_path(inner, outer, place, 0);
  }

  /// If `goal` can be reached, pairs `closing` with each place on the way.
  // NOLINTNEXTLINE(misc-no-recursion): kLongestCycle bounds it.
  bool report_path(ObjectUses& from, const ObjectUses& goal, Place closing, std::uint32_t length) {
    if (&from == &goal) return true;
    if (std::exchange(from.visited, search_) == search_ || length == kLongestCycle) return false;
    for (const Edge* edge = from.edges; edge != nullptr && ++visits_ < kMostVisits; edge = edge->next) {
      if (!report_path(*edge->inner, goal, closing, length + 1)) continue;
      report(closing, edge->place, Pair::Kind::lock_cycle);
      return true;
    }
    return false;
  }

  const RunView& run_;
  SurveyOutput output_;
  Map<ObjectUses*> objects_;  ///< By ObjectId.
  Vector<SurveyedTask> tasks_;
  std::uint32_t search_ = 0;
  std::uint32_t visits_ = 0;
};

}  // namespace

Picker& make_survey(const RunView& run, Picker& inner, const SurveyOutput& output) {
  return make_for_run<Survey>(run, inner, output);
}

}  // namespace reweave::engine
