// A schedule written by task and operation rather than step by step, so that it still means something after
// parts of it are removed or the program is rebuilt. Shrinking, permuting and schedule files use this form.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/protocol/choice.h"
#include "engine/protocol/ids.h"
#include "engine/protocol/operation.h"

namespace reweave {

/// Directives are followed in order. One that cannot be followed is skipped, and after the last one the
/// default policy takes over: stay with the running task, and otherwise take the one that has waited longest.
struct Directive {
  enum class Kind : std::uint8_t {
    /// Run `task` until it is about to perform `op` for the `count`-th time in its life (from 1), or until
    /// it blocks or ends. With a `count` of 0, only the latter stop it. A `value` other than 0 is a code
    /// address, and only operations there are counted: that holds better as the schedule changes, but only
    /// within one build.
    run,
    /// Wake `task` spuriously. A `run` for it follows.
    wake,
    /// Move the clock `count` nanoseconds forward although tasks are runnable.
    late,
    /// At `task`'s `count`-th choice (from 1) of those counted as `choice`, take alternative `value` rather
    /// than the first. Its place in the list does not matter.
    choose,
    /// From here on, run `task` only when nothing else can, the clock included.
    hold,
    /// Do not count operations on the executable's variables from address `count` up to `value`, as in its
    /// file, or with a `value` of 0 on those of shared libraries. These come before all other directives.
    ignore,
    /// Run the root until there is a second task, and count its operations from there.
    start_up,
  };

  Kind kind = Kind::run;
  Op op = Op::start;
  /// A `run` that has begun does not stop at its operation, but where its task blocks or ends.
  bool overruns = false;
  /// A `run` whose task blocks short of its operation waits for it, while the others run.
  bool insists = false;
  ChoiceKind choice = ChoiceKind::waiter;  ///< For `choose`. See counted_as.
  TaskName task = TaskName::root;
  std::uint64_t count = 0;
  std::uint64_t value = 0;

  /// The kind of departure that it makes, if any. A preemption is not a kind of choice.
  [[nodiscard]] std::optional<ChoiceKind> departure() const {
    if (kind == Kind::wake) return ChoiceKind::spurious_wakeup;
    if (kind == Kind::late) return ChoiceKind::late_timer;
    if (kind == Kind::choose && Choice{choice, value}.is_departure()) return choice;
    return std::nullopt;
  }

  bool operator==(const Directive&) const = default;
};

/// A `run` that does not insist ends after this many steps, in case its task has come to poll for another.
inline constexpr std::uint64_t kLongestDirectedRun = 8192;

}  // namespace reweave
