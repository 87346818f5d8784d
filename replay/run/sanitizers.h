// Programs that were built with a sanitizer.
#pragma once

#include <filesystem>

#include "replay/run/program.h"

namespace reweave::replay {

/// Whether the executable was linked with ThreadSanitizer's own runtime, which cannot share it with the
/// engine.
bool has_thread_sanitizer(const std::filesystem::path& executable);

/// See engine/protocol/sanitizers.h.
void add_sanitizer_options(Variables& variables);

}  // namespace reweave::replay
