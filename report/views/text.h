// One recording as text for a terminal or a log.
#pragma once

#include <string>
#include <string_view>

#include "recorder/model/recording.h"
#include "report/wording/terminal.h"

namespace reweave::report {

/// The test or the command, and which of a script's programs it is. Safe for a terminal.
std::string subject_of(const recorder::Launch& launch);

/// The body of a report: what happened, where, the switches that matter, the program's output and what to
/// do next. The caller adds the headline before it and the replay command after it.
std::string explain(const recorder::Recording& recording, const Style& style);

/// Headline, body and replay command, from a stored recording alone. `archive` is named in that command
/// unless it is empty.
std::string show(const recorder::Recording& recording, const Style& style, std::string_view archive = {});

}  // namespace reweave::report
