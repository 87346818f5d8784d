// Reads a trace's events together with what surrounds them. Traces reach tens of millions of steps, so
// whatever uses this keeps state for each task and object, never for each step.
#pragma once

#include <vector>

#include "recorder/model/trace.h"

namespace reweave::report {

struct Moment {
  Event event;
  StepNumber step{};  ///< Of this step, or else of the latest one.
  VirtualTime time{};
  Op op{};              ///< For steps, blocks and pending operations; and so are the next two.
  StackId stack{};      ///< Only detailed runs have stacks.
  bool failed = false;  ///< The step's attempt did not succeed, or timed out.

  [[nodiscard]] bool is(EventKind kind) const { return event.kind == kind; }
  [[nodiscard]] bool has_operation() const {
    return is(EventKind::step) || is(EventKind::block) || is(EventKind::pending);
  }
  /// Whether `event.task` means anything.
  [[nodiscard]] bool has_task() const { return !is(EventKind::clock) && !is(EventKind::settle); }
  /// False for a default Moment, which stands for "never".
  explicit operator bool() const { return step != StepNumber::none; }
};

/// `stack` and `fail` events are folded into the moments that they describe. Every task that a moment names
/// has been spawned by then, or else next() throws recorder::Error.
class MomentReader {
 public:
  explicit MomentReader(const recorder::Trace& trace) : trace_(&trace), events_(trace.read()) {}

  bool next(Moment& moment);

 private:
  [[nodiscard]] bool step_fails(TaskId task) const;

  const recorder::Trace* trace_;
  EventReader events_;
  std::uint64_t steps_ = 0;
  VirtualTime time_{};
  std::vector<StackId> announced_{1};  ///< For each task, the stack of the operation that it is at.
};

}  // namespace reweave::report
