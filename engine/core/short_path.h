#pragma once

#include "engine/core/text.h"

namespace reweave::engine {

/// For a path such as /proc/PID/stat. It must leave room in the Text, whose unused bytes are zero.
inline const char* short_path(const Text& text) {
  return std::string_view(text).data();  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

}  // namespace reweave::engine
