#include "replay/triage/operations.h"

#include <algorithm>
#include <span>

#include "recorder/symbols/provenance.h"
#include "replay/schedule/directives.h"

namespace reweave::replay {
namespace {

constexpr std::size_t kMostReversals = 6;
/// Every two operations in this many are compared.
constexpr std::size_t kWindow = 2000;

/// Releases, and the ends of waits, only follow from the order of the operations before them.
bool leads(Op op) { return !ends_hold(op) && op != Op::wake_up && op != Op::join; }

bool waits(Op op) { return op == Op::wait || op == Op::futex_wait; }
bool notifies(Op op) { return op == Op::notify_one || op == Op::notify_all || op == Op::futex_wake; }

}  // namespace

TracedOperations::TracedOperations(const recorder::Trace& trace) : trace_(&trace) {
  for (const recorder::Module& module : trace.modules) {
    if (recorder::is_runtime_module(module.path)) runtime_modules_.push_back(&module);
  }
  const std::vector<TaskName> names = task_names(trace);
  std::map<std::pair<TaskId, Op>, std::uint32_t> counts;
  report::MomentReader reader(trace);
  for (report::Moment moment; reader.next(moment);) {
    if (!moment.is(EventKind::step) && !moment.event.is_left_undone()) continue;
    const TaskId task = moment.event.task;
    const TracedOperation::Key key{names.at(raw(task)), moment.op, ++counts[{task, moment.op}]};
    if (moment.is(EventKind::step)) steps_[key] = operations_.size();
    operations_.push_back({key, moment});
  }
}

const TracedOperation* TracedOperations::step_like(const TracedOperation& operation,
                                                   const TracedOperations& other) const {
  const auto found = steps_.find(operation.key);
  if (found == steps_.end()) return nullptr;
  const TracedOperation& own = operations_[found->second];
  return frames_of(own) == other.frames_of(operation) ? &own : nullptr;
}

recorder::Stack TracedOperations::frames_of(const TracedOperation& operation) const {
  recorder::Stack frames = trace_->stack(operation.moment.stack);
  for (const recorder::Module* module : runtime_modules_) {
    std::erase_if(frames,
                  [module](recorder::Address code) { return code >= module->begin && code < module->end; });
  }
  return frames;
}

bool compete(const TracedOperation& first, const TracedOperation& second) {
  const Op one = first.moment.op;
  const Op other = second.moment.op;
  const ObjectId object = first.moment.event.object();
  if (object == ObjectId::none || object != second.moment.event.object() || first.task() == second.task()) {
    return false;
  }
  const bool are_alike = (waits(one) && waits(other)) || (notifies(one) && notifies(other));
  return leads(one) && leads(other) && !are_alike && conflict(access_of(one), access_of(other));
}

std::vector<Reversal> reversals(const TracedOperations& failing, const TracedOperations& passing,
                                std::uint64_t common) {
  std::span<const TracedOperation> operations = passing.all();
  operations = operations.subspan(std::min<std::size_t>(common, operations.size()));
  operations = operations.first(std::min(operations.size(), kWindow));
  std::vector<Reversal> found;
  for (; !operations.empty() && operations.front().happened() && found.size() < kMostReversals;
       operations = operations.subspan(1)) {
    const TracedOperation& early = operations.front();
    const TracedOperation* early_before = failing.step_like(early, passing);
    for (const TracedOperation& other : operations) {
      const TracedOperation* late = compete(early, other) ? failing.step_like(other, passing) : nullptr;
      if (late == nullptr || (early_before != nullptr && early_before->moment.step < late->moment.step))
        continue;
      found.push_back({&early, late});
      break;
    }
  }
  return found;
}

}  // namespace reweave::replay
