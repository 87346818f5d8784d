// The text form of a schedule, which is kept with the code that it tests. docs/schedule-format.md defines it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/protocol/directive.h"
#include "recorder/model/recording.h"
#include "replay/schedule/portable.h"

namespace reweave::replay {

struct PinnedSchedule {
  /// What the file says of the run: its test, input, settings, verdict, cause and trace hash. There is no
  /// command and there are no events.
  recorder::Recording recording;
  std::vector<Directive> directives;
  std::optional<Statics> statics;
};

/// Throws recorder::Error for a wrapper's own failure, which has no steps. `schedule` is that of the
/// recording's trace.
std::string schedule_text(const recorder::Recording& recording, const Portable& schedule);

/// Throws recorder::Error, as "NAME:LINE: cause".
PinnedSchedule parse_schedule(std::string_view text, std::string_view name);

}  // namespace reweave::replay
