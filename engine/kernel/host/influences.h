// What a run has used that is neither controlled nor recorded. If a replay diverges, these are the suspects.
#pragma once

#include "engine/base/message.h"

namespace reweave::engine {

void note_influence(const Message& what);

void note_file_opened(const char* path);

/// At the end of a run.
void name_influences();

}  // namespace reweave::engine
