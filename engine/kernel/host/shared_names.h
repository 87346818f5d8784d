// Files and addresses that a run uses, and that other runs may use too: beside it, or after it.
//
// The run lists them in notes. The supervisor then makes runs one at a time, and does not take what one run
// left behind for a bug in the next.
#pragma once

#include "engine/base/message.h"

namespace reweave::engine {

void note_shared_name(const Message& what);

/// For a path that the run has tried to make, change or remove. `folder` is what a relative one starts from,
/// and an empty one stands for `folder` itself.
void note_path_changed(int folder, const char* path, bool succeeded);

}  // namespace reweave::engine
