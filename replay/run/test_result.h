// How a test ended in its own terms, of which its exit status is only a part.
#pragma once

#include "recorder/model/recording.h"

namespace reweave::replay {

/// Call once for each run, as it comes from the engine. A test that skipped itself passes, with a remark.
/// CTest's `rules` may turn a pass into a failure, or the reverse. A failed assertion becomes the cause of a
/// failure.
void read_test_result(const recorder::TestRules& rules, recorder::Run& run);

bool has_skipped(const recorder::Run& run);

}  // namespace reweave::replay
