// Watches a run for what the search can learn from it: which operation followed which on each object, and in
// which orders locks were nested (the lock graph of Havelund's GoodLock, SPIN 2000, without its gate locks: a
// false lead costs only a run). Each pair is reported once.
#include <algorithm>
#include <array>

#include "engine/base/containers.h"
#include "engine/core/log.h"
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

struct History;

/// While holding one lock, a task asked for `inner` at `place`.
struct Edge {
  History* inner;
  Place place;
  Edge* next;
};

struct History {
  Use write;
  std::array<Use, 2> reads;  ///< Since the write, by different tasks.
  Edge* edges = nullptr;
  std::uint32_t edge_count = 0;
  std::uint32_t visited = 0;
};

struct Life {
  TaskId parent = TaskId::none;
  TaskId joiner = TaskId::none;
  std::uint64_t birth = 0;
  Use waker;  ///< The notify or the like that ended its last wait.
  std::uint32_t nested = 0;
  std::array<History*, kMostNested> held{};
};

void report(Place first, Place second, Pair::Kind kind) {
  Lane& shared = lane();
  const std::uint64_t hash = fold(fold(raw(first), raw(kind)), raw(second));
  std::uint64_t& word = shared.seen_pairs[(hash >> 6) % shared.seen_pairs.size()];
  const std::uint64_t bit = std::uint64_t{1} << (hash % 64);
  if ((word & bit) == 0 && shared.pairs.push({first, second, kind, shared.plan_index})) word |= bit;
}

class Survey final : public Picker {
 public:
  explicit Survey(Picker& inner) : inner_(inner) {}

  Task& pick(Task* running) override {
    Task& task = inner_.pick(running);
    if (task.pending.object != nullptr) note(task, *task.pending.object);
    return task;
  }

  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    return inner_.choose(task, kind, alternatives);
  }

  void on_spawn(Task* parent, Task& child) override {
    lives_.push({.parent = parent != nullptr ? parent->id : TaskId::none, .birth = lane().outcome.steps});
    inner_.on_spawn(parent, child);
  }

  void on_end() override { inner_.on_end(); }

 private:
  /// Whether `use` must come before whatever `task` does now. Only spawns, joins and the last wakeup count.
  [[nodiscard]] bool is_settled(const Use& use, TaskId task) const {
    if (use.place == Place::none || use.task == task || lives_[raw(use.task)].joiner == task) return true;
    if (const Use& waker = lives_[raw(task)].waker; waker.task == use.task && use.step <= waker.step)
      return true;
    for (std::uint32_t level = 0; level < kMostAncestors && task != TaskId::none; ++level) {
      const Life& life = lives_[raw(task)];
      if (life.parent == use.task) return use.step <= life.birth;
      task = life.parent;
    }
    return false;
  }

  void note(const Task& task, Object& object) {
    const Op op = task.pending.op;
    Life& life = lives_[raw(task.id)];
    if (op == Op::join) lives_[object.address].joiner = task.id;
    if (op == Op::wake_up && task.woken == Woken::by_task && object.history != nullptr) {
      life.waker = static_cast<History*>(object.history)->write;
    }
    if (ends_hold(op)) {
      const auto held = std::span(life.held).first(life.nested);
      life.nested -= static_cast<std::uint32_t>(std::ranges::remove(held, object.history).size());
    }
    if (!contends(op)) return;
    if (object.history == nullptr) object.history = &make_for_run<History>();
    History& history = *static_cast<History*>(object.history);
    const Use use{place_of(task), task.id, lane().outcome.steps + 1};
    note_order(history, use, access_of(op));
    if (op != Op::lock && op != Op::read_lock) return;
    for (History* outer : std::span(life.held).first(life.nested)) note_nesting(*outer, history, use.place);
    if (life.nested < kMostNested) life.held[life.nested++] = &history;
  }

  void note_order(History& history, const Use& use, Access access) {
    const auto follows = [&](const Use& earlier) {
      if (!is_settled(earlier, use.task)) report(earlier.place, use.place, Pair::Kind::follows);
    };
    follows(history.write);
    if (access == Access::read) {
      if (history.reads[0].task != use.task) history.reads[1] = history.reads[0];
      history.reads[0] = use;
      return;
    }
    std::ranges::for_each(history.reads, follows);
    history.write = use;
    history.reads = {};
  }

  void note_nesting(History& outer, History& inner, Place place) {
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
  bool report_path(History& from, const History& goal, Place closing, std::uint32_t length) {
    if (&from == &goal) return true;
    if (std::exchange(from.visited, search_) == search_ || length == kLongestCycle) return false;
    for (const Edge* edge = from.edges; edge != nullptr && ++visits_ < kMostVisits; edge = edge->next) {
      if (!report_path(*edge->inner, goal, closing, length + 1)) continue;
      report(closing, edge->place, Pair::Kind::lock_cycle);
      return true;
    }
    return false;
  }

  Picker& inner_;
  Vector<Life> lives_;
  std::uint32_t search_ = 0;
  std::uint32_t visits_ = 0;
};

}  // namespace

Picker& make_survey(Picker& inner) { return make_for_run<Survey>(inner); }

}  // namespace reweave::engine
