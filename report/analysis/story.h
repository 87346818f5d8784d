// Picks the few moments of a run that tell how it came to fail.
//
// A shrunk schedule departs from the default one only where it must, so the story is built around those
// departures: each preemption, spurious wakeup and late timer, what the preempted task had just done, and
// what others did to the same objects before it went on. The ending adds the steps that it rests on, and
// the deciding order its two steps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "report/analysis/names.h"
#include "report/analysis/wait_graph.h"

namespace reweave::report {

struct StoryItem {
  enum class Kind : std::uint8_t {
    event,      ///< `moment` as it is.
    preempted,  ///< `moment` is the operation that the task was kept from.
    lost,       ///< `moment` is a notify that came too early.
  };

  Kind kind = Kind::event;
  Moment moment;
  StepNumber step{};  ///< The item happened at this step or just after it.
  Moment after;       ///< For Kind::preempted, the task's step before. For a notify, the wake that it caused.
  int weight = 0;
};

/// At most `limit` items, in order. `culprit` is the task that the run ended in, if any. If the failure came
/// before the end, the story stops after the step `last`.
std::vector<StoryItem> story_of(const Names& names, const WaitGraph& graph, TaskId culprit, std::size_t limit,
                                std::optional<StepNumber> last = {});

}  // namespace reweave::report
