// What a run has used that is neither controlled nor recorded. If a replay diverges, these are the suspects.
#pragma once

#include <string_view>

namespace reweave::engine {

/// `what` completes "The likely source is", and lasts as long as the run.
void note_influence(std::string_view what);

void note_file_opened(const char* path);

}  // namespace reweave::engine
