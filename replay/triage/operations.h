// Compares the order in which two runs of one program used their objects.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "report/analysis/moment.h"

namespace reweave::replay {

/// A step, or an operation that was pending at the end.
struct TracedOperation {
  /// The task, the operation, and how many of that kind the task had reached. No schedule changes it.
  using Key = std::tuple<TaskName, Op, std::uint32_t>;

  Key key;
  report::Moment moment;

  [[nodiscard]] TaskName task() const { return std::get<TaskName>(key); }
  [[nodiscard]] bool happened() const { return moment.is(EventKind::step); }
};

/// A detailed run's operations. Step n has the index n - 1, and the pending ones come last.
class TracedOperations {
 public:
  /// `trace` must outlive this.
  explicit TracedOperations(const recorder::Trace& trace);

  [[nodiscard]] const std::vector<TracedOperation>& all() const { return operations_; }

  /// This run's step for an operation of `other`, if it made one at the same place in the code.
  [[nodiscard]] const TracedOperation* step_like(const TracedOperation& operation,
                                                 const TracedOperations& other) const;

 private:
  /// Without the runtime's, which differ between a fresh run and one from a snapshot.
  [[nodiscard]] recorder::Stack frames_of(const TracedOperation& operation) const;

  const recorder::Trace* trace_;
  std::vector<const recorder::Module*> runtime_modules_;
  std::vector<TracedOperation> operations_;
  std::map<TracedOperation::Key, std::size_t> steps_;
};

/// Whether two tasks compete for one object in these operations, so that their order can decide something.
bool compete(const TracedOperation& first, const TracedOperation& second);

struct Reversal {
  const TracedOperation* early;  ///< Of the passing run.
  const TracedOperation* late;   ///< Of the failing run, in which it came first.
};

/// The first few operations of `passing` that got ahead of a competitor. The runs have `common` steps in
/// common.
std::vector<Reversal> reversals(const TracedOperations& failing, const TracedOperations& passing,
                                std::uint64_t common);

}  // namespace reweave::replay
