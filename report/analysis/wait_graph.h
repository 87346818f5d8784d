// Where the tasks stood when a run ended: who held what, who waited for whom, and which wakeups were lost.
#pragma once

#include <vector>

#include "report/analysis/moment.h"
#include "report/analysis/names.h"

namespace reweave::report {

struct WaitGraph {
  struct Task {
    Moment pending;
    std::vector<Moment> holds;      ///< The steps that took what it still holds.
    std::vector<Moment> obstacles;  ///< The steps by which tasks took what it waits for.
    std::vector<TaskId> waits_for;  ///< Those tasks, or the one that it joins.
    Moment handler;                 ///< The start of the signal handler that it is in, if any.
  };

  /// The object's last notify came before the wait that was never woken.
  struct LostWakeup {
    Moment notify;
    Moment wait;
    /// The task had already decided to wait, or a run has shown that this order decides. Otherwise it may be
    /// an idle worker that did what it was notified of.
    bool is_certain = false;
  };

  std::vector<Task> tasks;  ///< The unfinished ones.
  std::vector<TaskId>
      cycle;  ///< Each waits for the next, and the last for the first. Empty if there is none.
  std::vector<LostWakeup> lost_wakeups;
};

WaitGraph wait_graph_of(const Names& names);

inline bool is_blocked(const Moment& pending) {
  return pending.event.flags == raw(Blocking::durable) || pending.event.flags == raw(Blocking::external);
}

/// The insight that names a deciding order, or null. Its `address` is the number of the step that came too
/// soon: the run passes if its `task` gets to its `object` before that.
const recorder::Note* deciding_order_in(const recorder::Trace& trace);

}  // namespace reweave::report
