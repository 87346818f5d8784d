// Abseil annotates its locks only if it is built with the hooks, and distributions build it without. So the
// calls of its shared libraries are annotated from outside.
#pragma once

namespace reweave::engine::memory {

/// Call again after a module has been loaded.
void meet_abseil();

}  // namespace reweave::engine::memory
