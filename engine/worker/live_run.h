// The views that strategies get of a real run. Nothing under strategy/ reads the engine's state itself.
#pragma once

#include <unistd.h>

#include "engine/base/environment.h"
#include "engine/core/ending.h"
#include "engine/core/invariants.h"
#include "engine/core/log.h"
#include "engine/core/outside.h"

#include "engine/core/state.h"
#include "engine/spin/state_hash.h"
#include "engine/strategy/exhaustive/cache.h"
#include "engine/strategy/exhaustive/searched_run.h"
#include "engine/strategy/replayed_run.h"
#include "engine/sync/once.h"

namespace reweave::engine {

struct SearchCache {
  bool checks_invariants = find_variable(environ, kInvariantsVariable) != nullptr;
  Lazy<exhaustive::Cache, Lifetime::worker> exhaustive;
};

/// Implements the part of `View` that is a RunView.
template <class View>
class Live : public View {
 public:
  template <class... Arguments>
  explicit Live(Arguments&... arguments)
      : View({engine::settings(), lane().outcome, lane().choices, bubble().tasks}, arguments...) {}

  [[nodiscard]] bool is_closing() const final { return bubble().closing; }
  [[nodiscard]] VirtualTime now() const final { return engine::now(); }
  [[nodiscard]] VirtualTime next_deadline() const final { return engine::next_deadline(); }
  [[nodiscard]] VirtualTime deadline_after(Nanoseconds delay) const final {
    return engine::deadline_after(delay);
  }
  void move_clock(VirtualTime to, ClockMove reason) final { engine::move_clock(to, reason); }
};

class LiveReplayedRun final : public Live<ReplayedRun> {
 public:
  void collect_stacks() override { bubble().stacks_until = UINT64_MAX; }
  bool await_outside(Task& task) override { return engine::await_outside(task); }
  void wait_for_children(Nanoseconds& spent, Nanoseconds until) override {
    while (this_run().has_forked && spent < until) pause_briefly(spent);
  }
  [[nodiscard]] bool has_ready_task() const override { return !bubble().ready.empty(); }
  [[nodiscard]] Task& running() const override { return *bubble().running; }
  [[nodiscard]] Task& waiting_outside() const override { return *bubble().external[0]; }
  void diverge(const Task& task, const Message& cause) override {
    add_note(NoteKind::cause, cause, {.task = task.id, .stack = task.stack});
    if (!lane().outcome.has(trait::kChangedFiles) || lane().order.debugged) end_run(Ending::diverged);
  }
  void conclude_as_diverged() override {
    lane().outcome.ending = Ending::diverged;
    lane().outcome.code = 0;
  }
};

class LiveSearchedRun final : public Live<exhaustive::SearchedRun> {
 public:
  LiveSearchedRun() : Live(exploration::exploration_in(lane())) {}

  [[nodiscard]] std::span<const std::uint8_t> events() const override { return lane().events.view(); }
  [[nodiscard]] ObjectKind kind_of(ObjectId object) const override {
    return lane().objects.items[raw(object) - 1].kind;
  }
  [[nodiscard]] bool has_unfinished_tasks() const override { return bubble().unfinished != 0; }
  [[nodiscard]] bool may_compare_clock_readings() const override {
    // So many readings suggest a loop that waits for a deadline, which their own cost then brings about.
    constexpr int kManyReadings = 64;
    return bubble().whole_program &&
           (bubble().clock_readers > 1 || this_run().clock.slack > kManyReadings * settings().reading_cost);
  }
  bool exchange_clock_was_read(bool was_read) override {
    return std::exchange(bubble().clock_was_read, was_read);
  }

  void show_loop_finder(Task& task) override {
    if (!is_local(task)) return;
    const auto show = [](Task& own) { (*(*worker.search).exhaustive).loops.before_step(own); };
    if (&task == current_task()) {
      show(task);
    } else {
      bubble().on_resume = show;
    }
  }
  [[nodiscard]] std::optional<std::uint64_t> hash_memory(const Task& task,
                                                         const Frame& frame) const override {
    return engine::hash_memory(task, frame);
  }

  void conclude(bool is_redundant, bool ends_batch) override {
    bubble().on_resume = nullptr;
    if (is_redundant) add_trait(trait::kRedundant);
    if (ends_batch) lane().batch_ends = true;
  }
};

}  // namespace reweave::engine
