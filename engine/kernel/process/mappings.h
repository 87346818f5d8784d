// The calls that make and remove mappings, some of which other processes share.
#pragma once

#include "engine/kernel/host/call.h"

namespace reweave::engine {

/// Call after mmap, munmap, mremap, shmat or shmdt has succeeded.
void note_mapping_changed(const Call& call, long result);

}  // namespace reweave::engine
