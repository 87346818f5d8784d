// A recording's timeline, as files for other programs to display.
#pragma once

#include <string>

#include "recorder/model/recording.h"

namespace reweave::report {

/// One page that needs no network and no other file.
std::string timeline_html(const recorder::Recording& recording);

/// The Trace Event Format, which Perfetto's viewer reads. Each step lasts one microsecond.
std::string timeline_perfetto(const recorder::Recording& recording);

}  // namespace reweave::report
