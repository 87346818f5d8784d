// What the detector learns from the modules that are loaded, and does when they start and end.
#pragma once

namespace reweave::engine::memory {

/// Finds what the hooks need to know of libstdc++. Does nothing unless a module has hooks, or a second time.
void inspect_libstdcxx();

/// Notes the code that has no hooks, and wraps Abseil's functions. Does nothing unless a module has hooks and
/// one has been loaded since the last call.
void scan_modules();

}  // namespace reweave::engine::memory
