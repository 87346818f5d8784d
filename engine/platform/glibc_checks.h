// Verifies what the engine relies on in glibc beyond its manual, by trying it on the glibc that is loaded.
// That may be newer than the one that the engine was built with. Each check returns a sentence if it fails.
#pragma once

#include <optional>
#include <string_view>

#include "engine/base/text.h"
#include "engine/platform/glibc.h"

namespace reweave::engine {

/// Says that this version's `subject`, a plural, is not as expected.
Text unsupported_glibc(std::string_view subject);

/// Checks the layouts of locks and the like, and fills in their part of `glibc`. Call outside any task.
std::optional<Text> check_glibc_layouts(GlibcTraits& glibc);

/// Checks how glibc makes system calls, and fills in that part. It also stops glibc from drawing random bytes
/// without one. Call where system calls can be trapped, after a second thread has been started.
std::optional<Text> check_glibc_calls(GlibcTraits& glibc);

}  // namespace reweave::engine
