#include "engine/core/invariants.h"

#include "engine/core/broken_invariant.h"
#include "engine/core/ending.h"
#include "engine/core/log.h"
#include "engine/core/state.h"

namespace reweave::engine {
namespace {

/// A check of the whole bubble takes time for each task, so in a long or crowded run only some steps get one.
constexpr std::uint64_t kFullyCheckedSteps = 4096;
constexpr std::uint32_t kFullyCheckedTasks = 64;
constexpr std::uint64_t kStepsPerSampledCheck = 1021;

void require_that(bool holds, std::string_view invariant) {
  if (!holds) refuse(Message(Topic::broken_invariant, lane().outcome.steps, invariant));
}

class Checked final : public PickerWrapper {
 public:
  explicit Checked(Picker& picker) : PickerWrapper(picker) { minor_stays = picker.minor_stays; }

  Task& pick(const Candidates& from, Task* current) override {
    check_bubble();
    require_that(current == nullptr || (current == from.running && current->ready()),
                 "the task that may go on is the running one, and is ready");
    // The scheduler counts these down in the outermost picker. Handing them on keeps the run as it would be.
    inner_.minor_stays = minor_stays;
    Task& next = inner_.pick(from, current);
    minor_stays = inner_.minor_stays;
    require_that(!next.finished && (next.ready() || next.spurious_index != Task::kNowhere),
                 "a strategy picks one of its candidates");
    require_that(std::exchange(time_, now()) <= now(), "the clock never goes back");
    return next;
  }

  std::uint32_t choose(Task& task, ChoiceKind kind, std::uint32_t alternatives) override {
    require_that(!traits_of(kind).is_between_steps && traits_of(kind).role != ChoiceRole::observation,
                 "a task makes only the kinds of choice that are a task's");
    const std::uint32_t taken = inner_.choose(task, kind, alternatives);
    require_that(taken < alternatives, "a strategy takes one of the alternatives");
    return taken;
  }

 private:
  static void check_bubble() {
    const std::uint64_t steps = lane().outcome.steps;
    const bool is_small = steps < kFullyCheckedSteps && bubble().tasks.size() <= kFullyCheckedTasks;
    if (!is_small && steps % kStepsPerSampledCheck != 0) return;
    const std::string_view broken = broken_invariant(bubble(), this_run().clock);
    require_that(broken.empty(), broken);
  }

  VirtualTime time_{};
};

}  // namespace

Picker& make_checked(Picker& picker) { return make_for_run<Checked>(picker); }

}  // namespace reweave::engine
