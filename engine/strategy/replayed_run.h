// What a replay needs of its run, beyond what every strategy is told.
#pragma once

#include "engine/base/message.h"
#include "engine/strategy/run_view.h"

namespace reweave::engine {

class ReplayedRun : public RunView {
 public:
  /// The site that the trace would give this operation.

  /// From here on, every step gets a stack.
  virtual void collect_stacks() = 0;
  /// Waits in real time for what an externally blocked task wants, and wakes it. False if nothing comes.
  virtual bool await_outside(Task& task) = 0;
  /// Lets child processes work until `spent`, which this adds to, reaches `until`. Does nothing without any.
  virtual void wait_for_children(Nanoseconds& spent, Nanoseconds until) = 0;
  [[nodiscard]] virtual bool has_ready_task() const = 0;
  [[nodiscard]] virtual Task& running() const = 0;
  /// One of the externally blocked tasks.
  [[nodiscard]] virtual Task& waiting_outside() const = 0;
  /// Ends the run, unless it has changed files. It must then get the chance to clean up, or every later run
  /// would meet them.
  virtual void diverge(const Task& task, const Message& cause) = 0;
  /// At the end of such a run, however that came.
  virtual void conclude_as_diverged() = 0;

 protected:
  using RunView::RunView;
  ~ReplayedRun() = default;
};

}  // namespace reweave::engine
