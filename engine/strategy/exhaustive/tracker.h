// Turns what the scheduler and the primitives do into the steps of a history. All that the search knows of
// particular operations is here.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "engine/base/containers.h"
#include "engine/strategy/exhaustive/history.h"

namespace reweave::engine::exhaustive {

class Tracker {
 public:
  struct Closed {
    Step step;
    bool ends_epoch = false;   ///< No task could run after it, so the bubble settled.
    bool is_eventful = false;  ///< It changed something that is not in the program's memory.
    bool is_blocked = false;   ///< Its task cannot go on.
    std::optional<Gap> gap;
  };

  void begin(SearchedRun& run, History& history);
  void on_spawn(Task& child);

  /// The task has been chosen. `continues` says that it did not have to be switched to.
  void open(Task& task, const ChoicePoint& at, bool continues);
  [[nodiscard]] bool is_open() const { return task_ != nullptr; }
  void on_choice(ChoiceKind kind);
  /// The step has been carried out. If `ends_run`, its task has announced nothing since.
  Closed close(bool ends_run);

  /// The step that a task is waiting at a gate to make, if it is. `has_settled` says that no task could go on
  /// after the last step, although timers may have ended their waits since.
  std::optional<Step> blocked_step(const Task& task, bool has_settled);

  /// The task's wait on a condition variable is to end for no reason.
  void plan_spurious_wakeup(const Task& task) { tasks_[raw(task.id)].wakes_itself = true; }
  [[nodiscard]] bool will_wake_spuriously(const Task& task) const {
    return tasks_[raw(task.id)].wakes_itself;
  }

 private:
  struct TaskState {
    StepIndex last = 0;
    StepIndex waker = 0;
    const Gate* gate = nullptr;  ///< Of its pending operation.
    bool is_waiting = false;     ///< It has joined a condition variable's waiters, and not yet woken up.
    bool wakes_itself = false;
  };

  SearchObject object_of(const Operation& operation);
  void touch(SearchObject object, Access access);
  std::span<const Touch> take_touches();
  void open_end_of_wait(const Task& task);
  void read_events(Closed& closed);
  bool note_wakeups();
  void note_announcement(const Task& task);

  SearchedRun* run_ = nullptr;
  History* history_ = nullptr;
  std::array<TaskState, kMaxSearchedTasks> tasks_{};
  LastingVector<Touch> touches_;
  Task* task_ = nullptr;
  SearchObject task_object_{};
  Closed closed_;
  bool only_tries_ = false;  ///< If the step fails, it has changed nothing.
  std::uint64_t events_before_ = 0;
};

}  // namespace reweave::engine::exhaustive
