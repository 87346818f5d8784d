#pragma once

#include <string>
#include <vector>

namespace reweave::recorder {

/// The lines of a source file, without indentation and cut to a length that a report can show. None if it
/// cannot be read.
std::vector<std::string> read_source(const std::string& path);

}  // namespace reweave::recorder
