// Rewrites a trace by task and operation, the form in which a schedule can be edited.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "engine/protocol/directive.h"
#include "recorder/model/trace.h"

namespace reweave::replay {

using Schedule = std::vector<Directive>;

/// The directives that repeat the first `steps` steps of `trace`: a `run` for each stretch of one task.
Schedule directives_of(const recorder::Trace& trace,
                       std::uint64_t steps = std::numeric_limits<std::uint64_t>::max());

/// As directives_of, with every `run` tied to a code address. These survive edits better, but not a rebuild.
Schedule anchored_directives_of(const recorder::Trace& trace, std::uint64_t steps);

/// Indexed by TaskId.
std::vector<TaskName> task_names(const recorder::Trace& trace);

}  // namespace reweave::replay
