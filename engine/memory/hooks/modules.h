// What the detector learns from the modules that are loaded, and does when they start and end.
#pragma once

namespace reweave::engine::memory {

/// Makes the DetectorCache, with what the hooks need to know of libstdc++. Does nothing until a module has
/// hooks, and nothing a second time.
void prepare_detector();

/// Notes the code that has no hooks, and wraps the functions of Abseil and of allocators. Does nothing until
/// there is a DetectorCache, or unless a module has been loaded since the last call.
void scan_modules();

}  // namespace reweave::engine::memory
