// What the rest of the supervisor needs from the reports.
#pragma once

#include <string>
#include <string_view>

#include "recorder/model/recording.h"

namespace reweave::report {

/// Where a failure is, in the user's source, such as "shop.cpp:33". Failures with one verdict and one cause
/// count as the same bug, whichever tasks met it. Needs a detailed run whose symbols are resolved.
std::string cause_of(const recorder::Run& run);

struct Style {
  bool colour = false;
  unsigned width = 110;
};

/// For files and pipes. A log is scrolled sideways more easily than a cut line is completed.
inline constexpr Style kLogStyle{.width = 200};

/// Colour only if `descriptor` is a terminal and NO_COLOR is unset or empty.
Style style_for(int descriptor);

/// The test or the command, and which of a script's programs it is. Safe for a terminal.
std::string subject_of(const recorder::Launch& launch);

/// The body of a report: what happened, where, the switches that matter, the program's output and what to
/// do next. The caller adds the headline before it and the replay command after it.
std::string explain(const recorder::Recording& recording, const Style& style);

/// Headline, body and replay command, from a stored recording alone. `archive` is named in that command
/// unless it is empty.
std::string show(const recorder::Recording& recording, const Style& style, std::string_view archive = {});

/// `word` as a shell reads it back.
std::string shell_word(std::string_view word);

/// `text` with control characters and invalid UTF-8 escaped, so that a terminal shows it as text.
std::string printable(std::string_view text);

}  // namespace reweave::report
