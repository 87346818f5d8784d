// Reads a trace's events together with what surrounds them. Traces reach tens of millions of steps, so
// whatever uses this keeps state for each task and object, never for each step.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "recorder/model/trace.h"

namespace reweave::report {

/// What a step gave.
struct StepResult {
  ResultKind kind{};
  std::uint64_t value = 0;

  auto operator<=>(const StepResult&) const = default;
};

struct Moment {
  Event event;
  StepNumber step{};  ///< Of this step, or else of the latest one.
  VirtualTime time{};
  Op op{};              ///< For steps, blocks and pending operations; and so are the next two.
  StackId stack{};      ///< Only detailed runs have stacks.
  bool failed = false;  ///< The step's attempt did not succeed, or timed out.
  std::optional<StepResult> result;

  /// The site and object of its operation. A choice has those of the step that made it, and its `op` and
  /// `stack`. So has a signal's handler, but with the stack that the signal interrupted.
  SiteId site{};
  ObjectId object{};

  [[nodiscard]] bool is(EventKind kind) const { return event.kind == kind; }
  [[nodiscard]] bool has_operation() const {
    return is(EventKind::step) || is(EventKind::block) || is(EventKind::pending);
  }
  [[nodiscard]] bool is(HandlerStage stage) const {
    return is(EventKind::handler) && event.flags == raw(stage);
  }
  /// Whether `event.task` means anything.
  [[nodiscard]] bool has_task() const { return !is(EventKind::clock) && !is(EventKind::settle); }
  /// The kind of departure that the program saw here, if any. A spurious wakeup that it took for a timeout
  /// is none.
  [[nodiscard]] std::optional<ChoiceKind> departure() const {
    return failed ? std::nullopt : event.departure();
  }
  /// False for a default Moment, which stands for "never".
  explicit operator bool() const { return step != StepNumber::none; }
};

/// `stack`, `fail` and `result` events are folded into the moments that they describe. Every task that a
/// moment names has been spawned by then, or else next() throws recorder::Error.
class MomentReader {
 public:
  explicit MomentReader(const recorder::Trace& trace) : trace_(&trace), events_(trace.read()) {}

  bool next(Moment& moment);

  /// The start of the innermost signal handler that a task is in by now, or null. One that jumped out, as
  /// with siglongjmp, has never been left.
  [[nodiscard]] const Moment* handler_of(TaskId task) const;

 private:
  void add_outcome(Moment& step) const;
  void describe_handler(Moment& moment);

  const recorder::Trace* trace_;
  EventReader events_;
  std::uint64_t steps_ = 0;
  VirtualTime time_{};
  Moment last_step_;
  std::vector<StackId> announced_{1};  ///< For each task, the stack of the operation that it is at.
  std::map<TaskId, std::vector<Moment>> handlers_;
  std::map<TaskId, Moment> last_handlers_;  ///< The start of the one that each task has left last.
};

}  // namespace reweave::report
